"""A job's outcome as JSON. docs/schema-1.json describes it."""

from __future__ import annotations

import json
import math
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from coresift._core import VERSION
from coresift.files.lake.addresses import without_secrets
from coresift.files.names import given_name
from coresift.jobs.methods import Model
from coresift.jobs.request import Request
from coresift.jobs.table import Table
from coresift.learners.metric import Metric
from coresift.selectors.comparison import WHOLE, smallest_size
from coresift.study.likeness import ENERGY_DISTANCE
from coresift.study.measurements import Measurement
from coresift.study.verdict import Verdict
from coresift.support.atomic import whole_or_nothing

# Each command imports only its own job.
if TYPE_CHECKING:
    from coresift.jobs.formula import Formula
    from coresift.jobs.run import Run
    from coresift.jobs.tune import Tuned

# Fields may be added within a version. Removing or changing one needs a new version.
SCHEMA_VERSION = 1


def selection_record(run: Run) -> dict[str, Any]:
    plan, (kept, selector) = run.plan, run.choice
    target, raced = plan.problem.target, run.judged.selector
    classes = []
    if target.n_classes:
        sizes = target.classes, target.table_sizes, target.take(kept.rows).class_sizes
        classes = _named("label rows kept", zip(*(own.tolist() for own in sizes), strict=True))
    sign = _metric(plan.model).sign
    curve = raced.curve_.to_dicts() if getattr(raced, "reference_", None) else []
    race = [(name, sign * score) for name, score in getattr(raced, "scores_", {}).items()]
    record = {
        "giveaways": plan.giveaways,
        **_heading("select", plan.table, plan.model, plan.request.seed, plan.request.command),
        "method": plan.request.method_name,
        "kept": len(kept.rows),
        "positions": run.positions,
        "weights": kept.weights,
        "classes": classes,
        "race": _named("method score", race),
        "reference": getattr(raced, "reference_", None),
        "curve": [own | {"score": sign * own["score"]} for own in curve],
        "timed_out": bool(getattr(selector, "timed_out_", False)),
        "seconds": {"selection": run.select_seconds, "verdict": run.verdict_seconds},
        "verdict": run.verdict and _verdict_record(run.verdict),
        "correction": run.correction and run.correction._asdict(),
        "notes": run.notes,
        "distilled_columns": list(run.distilled),
        "copies": int(plan.problem.is_copy.sum()),
    }
    return _plain(record)


def comparison_record(
    results: pl.DataFrame, table: Table, model: Model, request: Request
) -> dict[str, Any]:
    record = _heading("compare", table, model, request.seed, request.command)
    record["results"] = results.with_columns(pl.col("score") * _metric(model).sign).to_dicts()
    record["smallest_size"] = smallest_size(results) if WHOLE in results["method"] else None
    return _plain(record)


def formula_record(found: Formula, request: Request) -> dict[str, Any]:
    def described(model: Any, rmse: float) -> dict[str, Any]:
        return {"formula": model.formula_, "nodes": model.n_nodes_, "held_out_rmse": rmse}

    model, (fitted, held_out) = found.model, map(len, found.split[:2])
    record = {
        "formula_schema": SCHEMA_VERSION,
        "version": VERSION,
        "command": request.command and without_secrets(request.command),
        "target": found.table.target_name,
        **described(model, found.rmse),
        "latex": model.to_latex(),
        "python": model.to_source(),
        "fills": found.fills,
        "rows": {"searched": model.n_search_rows_, "fitted": fitted, "held_out": held_out},
        "mean_rmse": found.mean_rmse,
        "timed_out": model.timed_out_,
        "front": model.front_.to_dicts(),
        "nearly_as_good": found.shorter and described(found.shorter, found.shorter_rmse),
    }
    return _plain(record)


def tuning_record(tuned: Tuned, seed: int, command: str | None) -> dict[str, Any]:
    sign = tuned.model.learner.scorer.metric.sign
    heading = _heading("tune", tuned.table, tuned.model, seed, command)
    return _plain(
        {
            "tune_schema": heading.pop("schema_version"),
            **heading,
            "best_params": tuned.setting,
            "score": sign * tuned.score,
            "default_score": sign * tuned.default_score,
            "held_out": tuned.held_out,
            "trials": len(tuned.search.cv_results_["params"]),
            "timed_out": tuned.search.timed_out_,
            "seconds": {"search": tuned.seconds},
        }
    )


def audit_record(table: Table, request: Request, found: dict[str, Any]) -> dict[str, Any]:
    heading = _heading("audit", table, None, request.seed, request.command)
    del heading["model"], heading["metric"]
    return _plain({"audit_schema": heading.pop("schema_version"), **heading, **found})


def write_json(record: dict[str, Any], path: Path, origins: Sequence[str] = ()) -> None:
    """It may name labels and other values, so it is no more readable than their `origins`."""
    with whole_or_nothing(path, origins) as draft:
        draft.write_text(json.dumps(record, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def _metric(model: Model | None) -> Metric:
    return model.learner.scorer.metric if model else ENERGY_DISTANCE


def _heading(
    job: str, table: Table, model: Model | None, seed: int, command: str | None
) -> dict[str, Any]:
    names, target = list(map(given_name, table.target_names)), table.problem.target
    metric, libraries = _metric(model), ("numpy", "scikit-learn", "polars")
    return {
        "schema_version": SCHEMA_VERSION,
        "job": job,
        "command": command and without_secrets(command),
        "versions": {
            "coresift": VERSION,
            "python": platform.python_version(),
            **{own: version(own) for own in libraries},
        },
        "seed": seed,
        "input": {
            "name": table.source.name,
            "rows": target.table_rows,
            "features": table.n_features,
            "target": next(iter(names), None),
            "targets": names,
            "task": target.task if names else None,
        },
        "model": model and model.name,
        "metric": {"name": metric.name, "higher_is_better": metric.sign > 0},
    }


def _verdict_record(verdict: Verdict) -> dict[str, Any]:
    def measured(own: Measurement) -> dict[str, Any]:
        interval = [verdict.sign * end for end in own.interval[:: verdict.sign]]
        return {
            "size": own.size,
            "score": verdict.sign * own.score,
            "interval": interval,
            "fit_seconds": own.fit_seconds,
            "predict_seconds": own.predict_seconds,
        }

    return {
        "outcome": verdict.outcome,
        "advice": verdict.advice,
        "held_out": verdict.held_out,
        "kept": measured(verdict.kept),
        "random": measured(verdict.random)
        | {"samples": len(verdict.samples), "spread": verdict.spread},
        "reference": measured(verdict.reference) | {"is_whole_table": verdict.is_whole},
        "worth": verdict.worth,
        "payback_fits": verdict.payback_fits,
        "fallen_recalls": _named("label reference kept", verdict.recalls),
        "measured_earlier_selection": verdict.is_earlier,
        "columns": _named("name kept random", getattr(verdict, "columns", ())),
        "baseline": verdict.baseline and measured(verdict.baseline),
        "teacher": verdict.teacher and measured(verdict.teacher),
        "weighted": verdict.weighted and measured(verdict.weighted),
        "weighted_worth": verdict.weighted_worth,
        "reference_beats_baseline": bool(verdict.beat_baseline[0]),
        "worth_range": verdict.worth_range,
        "payback_fits_against_random": verdict.payback_fits_against_random,
        "groups": [asdict(group) for group in verdict.groups],
    }


def _named(names: str, rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so those are null. A label of any other type is its text."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, dict):
        return {name: _plain(own) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(own) for own in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
