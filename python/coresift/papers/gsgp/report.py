"""Tables II and III, the comparison with random removal, and the tests."""

import polars as pl

from coresift.papers import markdown
from coresift.papers.datasets.synthetic import GENERATORS
from coresift.papers.folder import Folder
from coresift.papers.gsgp import figures
from coresift.papers.gsgp.cells import EMBEDDED, RESULTS, SELECTED, WEIGHTINGS, method_name
from coresift.papers.gsgp.statistics import against_random, friedman, geometric_mean, summarise
from coresift.papers.published import caveats, read_published
from coresift.selectors.embedding import EMBEDDINGS

# A method, its heading, and its figure's name.
TABLES = [
    ("surrounding", "Table II: surrounding", "figure-5"),
    ("proximity+tsne", "Table III: proximity after t-SNE", "figure-7"),
    ("random", "The control: random removal", "random-removal"),
]
MOST_PUBLISHED_LEVEL = 25
# Of Friedman's test, by embedding.
PUBLISHED_P = {None: 0.18, "tsne": 0.00057}
COMPARISON = [
    *("method", "data sets", "removed (%)", "RMSE / all rows'", "RMSE / random's"),
    *("beats random on", "p"),
]


def report(folder: Folder, suffix: str) -> list[str]:
    results = folder.read(RESULTS).filter(pl.col("error").is_null())
    cells = summarise(results)
    datasets = cells["dataset"].unique().sort().to_list()
    sections = [
        "# Instance selection for GSGP",
        f"Weights are measured in the space {folder.settings['space']!r}. Errors are median test "
        "RMSE, with the published value in brackets.",
        *map(markdown.plain, caveats(folder)),
    ]
    for method, heading, name in TABLES:
        if len(own := cells.filter(method=method)):
            ratios = _at_published_levels(own).rename({"of_whole": "ratio"}).drop_nulls("ratio")
            drawing = figures.changes(ratios, datasets, heading, "test RMSE")
            picture = markdown.figure(drawing, folder.path / f"{name}.{suffix}", heading)
            sections += [f"## {heading}", _error_table(cells, method), picture]
    sections += _every_method(cells) + _beyond_the_paper(cells)
    sections += _weighting_tests(cells, folder, suffix)
    return sections + _run_times(results, datasets, folder, suffix)


def _at_published_levels(own: pl.DataFrame) -> pl.DataFrame:
    """One method's cells. Deeper cuts would swamp the paper's, so they only count if alone."""
    published = own.filter(pl.col("removed") <= MOST_PUBLISHED_LEVEL)
    return published if len(published) else own


def _error_table(cells: pl.DataFrame, method: str) -> str:
    published = read_published("gsgp").filter(method=method)
    theirs = {(name, level): f" ({rmse:g})" for name, _, level, rmse in published.iter_rows()}
    own, rows = cells.filter(method=method), []
    levels = sorted({0, *own["removed"]})
    for name in own["dataset"].unique(maintain_order=True):
        shown = cells.filter(pl.col("method").is_in([method, "whole"]), dataset=name)
        errors = {
            level: f"{rmse:#.4g}" + theirs.get((name, level), "")
            for level, rmse in shown.select("removed", "rmse").iter_rows()
        }
        rows.append([name, _span(shown["runs"]), *(errors.get(level, "") for level in levels)])
    ratios = [own.filter(removed=level)["of_whole"] for level in levels[1:]]
    rows.append(["better than with all rows", "", "", *map(_wins, ratios)])
    return markdown.table(["data set", "runs", *(f"{level}% removed" for level in levels)], rows)


def _wins(ratios: pl.Series) -> str:
    return f"{(ratios < 1).sum()} of {len(ratios)}"


def _span(counts: pl.Series) -> str:
    least, most = min(counts), max(counts)
    return str(least) if least == most else f"{least} to {most}"


def _every_method(cells: pl.DataFrame) -> list[str]:
    whole_sizes = cells.filter(method="whole").select("dataset", all="size")
    others = cells.filter(pl.col("method") != "whole").join(whole_sizes, "dataset")
    rows = []
    for every_level in others.sort("method").partition_by("method"):
        own = _at_published_levels(every_level)
        own_choice = (100 - 100 * own["size"] / own["all"]).round().cast(pl.Int64)
        rows.append(_comparison(own, own_choice if own["removed"].has_nulls() else own["removed"]))
    return [
        "## Every method",
        "Ratios are geometric means over the levels and then the data sets; below 1 is better. "
        "p is from Wilcoxon's signed-rank test over the data sets.",
        markdown.table(COMPARISON, rows),
    ]


def _beyond_the_paper(cells: pl.DataFrame) -> list[str]:
    """Each level alone, for the methods that removed more rows than the paper did."""
    methods = cells.filter(pl.col("removed") > MOST_PUBLISHED_LEVEL)["method"].unique().to_list()
    is_deep = pl.col("removed") >= MOST_PUBLISHED_LEVEL
    if (chosen := cells.filter(pl.col("method").is_in(methods), is_deep)).is_empty():
        return []
    sections = ["## Removing more rows", _by_level(chosen)]
    real = chosen.filter(~pl.col("dataset").is_in(list(GENERATORS)))
    if 0 < len(real) < len(chosen):
        note = "Without the generated problems, which have at most 100 rows and are far noisier:"
        sections += [note, _by_level(real)]
    return sections


def _by_level(cells: pl.DataFrame) -> str:
    groups = cells.sort("removed", "method").partition_by("removed", "method")
    return markdown.table(COMPARISON, [_comparison(own, own["removed"]) for own in groups])


def _comparison(own: pl.DataFrame, levels: pl.Series) -> list[object]:
    """One method's line under `COMPARISON`."""
    method, (ratios, p) = own["method"][0], against_random(own)
    versus = [""] * 3
    if len(ratios) and method != "random":
        versus = [f"{geometric_mean(ratios):.3f}", _wins(ratios), f"{p:.2g}"]
    by_table = own.group_by("dataset").agg(pl.col("of_whole").log().mean().exp())["of_whole"]
    return [method, len(by_table), _span(levels), f"{geometric_mean(by_table):.3f}", *versus]


def _weighting_tests(cells: pl.DataFrame, folder: Folder, suffix: str) -> list[str]:
    rows, pictures = [], []
    for embedding in (None, *EMBEDDINGS):
        if test := friedman(cells, [method_name(weighting, embedding) for weighting in WEIGHTINGS]):
            label, levels = embedding or "none", ", ".join(map(str, test.levels))
            ranks = [f"{rank:.2f}" for rank in test.mean_ranks.values()]
            p_values = f"{test.p:.2g}", f"{test.p_by_level:.2g}", PUBLISHED_P.get(embedding, "")
            rows.append([label, test.datasets, levels, *ranks, *p_values])
            drawing = figures.critical_differences(test, f"Embedding {label}")
            path = folder.path / f"figure-8-{label}.{suffix}"
            pictures.append(markdown.figure(drawing, path, f"Nemenyi diagram, embedding {label}"))
    if not rows:
        return ["## Friedman test", "It needs all four weightings on at least two data sets."]
    header = ["embedding", "data sets", "removed (%)", *WEIGHTINGS]
    header += ["p", "p by level", "published p"]
    return [
        "## Friedman test",
        "Mean ranks of the weightings; 1 is best. A block is a data set, averaged over the levels. "
        '"p by level" makes each level a block, which overstates the evidence. In the diagrams, a '
        "bar joins weightings that Nemenyi's test cannot tell apart at 5%.",
        markdown.table(header, rows),
        *pictures,
    ]


def _run_times(
    results: pl.DataFrame, datasets: list[str], folder: Folder, suffix: str
) -> list[str]:
    # The time depends on the number of rows alone, so all methods are pooled.
    seconds, share = pl.col("seconds"), pl.col("seconds") / pl.col("whole")
    times = results.drop_nulls("removed").group_by("dataset", "removed").agg(seconds.median())
    whole = times.filter(removed=0).select("dataset", whole="seconds")
    ratios = times.filter(pl.col("removed") > 0).join(whole, "dataset").with_columns(ratio=share)
    if ratios.is_empty():
        return []
    drawing = figures.changes(ratios, datasets, "GSGP's processor time", "run time")
    rows = []
    for stage, column in ((SELECTED, "method"), (EMBEDDED, "embedding")):
        is_plain = ~pl.col(column).str.contains("+", literal=True)
        costs = folder.read(stage).drop_nulls("seconds").filter(is_plain).join(whole, "dataset")
        medians = costs.group_by(column).agg(share.median()).sort(column)
        rows += [[name, f"{median:.1%}"] for name, median in medians.iter_rows()]
    return [
        "## Run time",
        markdown.figure(drawing, folder.path / f"figure-6.{suffix}", "GSGP's run time"),
        markdown.table(["selection or embedding", "median cost, as a share of one GSGP run"], rows),
    ]
