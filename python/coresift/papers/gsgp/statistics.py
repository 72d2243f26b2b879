"""Comparisons between methods, with the data sets as the independent units."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import stats

from coresift.support.extras import require


def summarise(results: pl.DataFrame) -> pl.DataFrame:
    """Each cell's median test RMSE, and its ratios to the whole table's and to random removal's.

    A ratio compares medians over the runs that both sides have.
    """
    good = results.filter(pl.col("error").is_null())
    whole = good.filter(method="whole").select("dataset", "run", whole="test_rmse")
    random = good.filter(method="random").select("dataset", "removed", "run", random="test_rmse")
    good = good.join(whole, ["dataset", "run"], "left")
    good = good.join(random, ["dataset", "removed", "run"], "left")
    rmse = pl.col("test_rmse")
    ratios = {
        f"of_{name}": rmse.filter(pl.col(name).is_not_null()).median() / pl.col(name).median()
        for name in ("whole", "random")
    }
    keys = ["dataset", "method", "removed"]
    size = pl.col("size").mean()
    return (
        good.group_by(keys).agg(rmse=rmse.median(), runs=pl.len(), size=size, **ratios).sort(keys)
    )


def geometric_mean(ratios: pl.Series) -> float:
    return float(stats.gmean(ratios.to_numpy()))


def against_random(cells: pl.DataFrame) -> tuple[pl.Series, float]:
    """One method's ratio to random removal on each data set, and Wilcoxon's two-sided p-value."""
    by_table = cells.drop_nulls("of_random").group_by("dataset")
    logs = by_table.agg(pl.col("of_random").log().mean())["of_random"]
    return logs.exp(), stats.wilcoxon(logs.to_numpy()).pvalue if (logs != 0).any() else np.nan


class Friedman(NamedTuple):
    datasets: int
    levels: list[int]
    mean_ranks: dict[str, float]
    p: float
    p_by_level: float
    """With each level of each data set as a block, which are not independent."""
    nemenyi: Any
    """Pairwise p-values, as a pandas frame."""
    critical_difference: float


def friedman(cells: pl.DataFrame, methods: list[str]) -> Friedman | None:
    """On the data sets and levels that all of `methods` have, if there are two data sets."""
    chosen = cells.filter(pl.col("method").is_in(methods))
    if chosen["method"].n_unique() < len(methods):
        return None
    blocks = chosen.pivot("method", index=["dataset", "removed"], values="rmse").drop_nulls()
    means = blocks.group_by("dataset", maintain_order=True).agg(pl.col(methods).mean())
    if len(means) < 2:
        return None
    errors, count = means.select(methods).to_numpy(), len(methods)
    nemenyi = require("scikit_posthocs", "reproduce").posthoc_nemenyi_friedman(errors)
    nemenyi.index = nemenyi.columns = methods
    span = stats.studentized_range.ppf(0.95, count, np.inf)
    return Friedman(
        len(means),
        blocks["removed"].unique().sort().to_list(),
        dict(zip(methods, stats.rankdata(errors, axis=1).mean(axis=0), strict=True)),
        stats.friedmanchisquare(*errors.T).pvalue,
        stats.friedmanchisquare(*blocks.select(methods).to_numpy().T).pvalue,
        nemenyi,
        span * np.sqrt(count * (count + 1) / (12 * len(means))),
    )
