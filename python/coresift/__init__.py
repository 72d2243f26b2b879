"""Finds the rows of a table that are worth training on.

The names in ``__all__`` are the public interface. Submodules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coresift._core import VERSION as _VERSION
from coresift.support import migrations as _migrations

if TYPE_CHECKING:
    from coresift.jobs.audit import audit as audit
    from coresift.jobs.audit.result import Audit as Audit
    from coresift.jobs.forget import forget as forget
    from coresift.jobs.interface import select as select
    from coresift.jobs.result import Result as Result
    from coresift.kernels.gsgp import semantic_crossover as semantic_crossover
    from coresift.kernels.gsgp import semantic_mutation as semantic_mutation
    from coresift.kernels.neighbours import knn as knn
    from coresift.kernels.nsga2 import nsga2 as nsga2
    from coresift.kernels.smits import instance_weights as instance_weights
    from coresift.kernels.smits import smits_rank as smits_rank
    from coresift.learners.ridge import RidgeFitness as RidgeFitness
    from coresift.papers import reproduce as reproduce
    from coresift.papers.datasets import load_dataset as load_dataset
    from coresift.plots.comparison import plot_comparison as plot_comparison
    from coresift.plots.formula import plot_formulas as plot_formulas
    from coresift.plots.front import plot_front as plot_front
    from coresift.plots.selection import plot_selection as plot_selection
    from coresift.plots.selection import plot_target as plot_target
    from coresift.selectors.auto import AutoSelector as AutoSelector
    from coresift.selectors.base import Selector as Selector
    from coresift.selectors.comparison import compare as compare
    from coresift.selectors.comparison import smallest_size as smallest_size
    from coresift.selectors.contract import check_selector as check_selector
    from coresift.selectors.evocore import EvoCore as EvoCore
    from coresift.selectors.greedy import GreedyCoreset as GreedyCoreset
    from coresift.selectors.importance import ImportanceSample as ImportanceSample
    from coresift.selectors.local import LocalCoresets as LocalCoresets
    from coresift.selectors.random_sample import RandomSample as RandomSample
    from coresift.selectors.regcnn import RegCNN as RegCNN
    from coresift.selectors.regenn import RegENN as RegENN
    from coresift.selectors.representatives import Representatives as Representatives
    from coresift.selectors.select_then_fit import SelectThenFit as SelectThenFit
    from coresift.selectors.selection import Selection as Selection
    from coresift.selectors.smits import SMITS as SMITS
    from coresift.selectors.summary import SummarySample as SummarySample
    from coresift.selectors.summary.split import SummarySplit as SummarySplit
    from coresift.selectors.teacher import TeacherSample as TeacherSample
    from coresift.selectors.teacher.distilled import DistilledSample as DistilledSample
    from coresift.study.row_scores import score_rows as score_rows
    from coresift.study.verdict import Verdict as Verdict
    from coresift.symbolic.formula import FormulaRegressor as FormulaRegressor
    from coresift.symbolic.gsgp import GSGPRegressor as GSGPRegressor
    from coresift.tuning import CoresetSearchCV as CoresetSearchCV

# Imported on first use, so that `coresift --help` does not wait for scikit-learn.
_PUBLIC = {
    "Audit": "jobs.audit.result",
    "AutoSelector": "selectors.auto",
    "CoresetSearchCV": "tuning",
    "DistilledSample": "selectors.teacher.distilled",
    "EvoCore": "selectors.evocore",
    "FormulaRegressor": "symbolic.formula",
    "GSGPRegressor": "symbolic.gsgp",
    "GreedyCoreset": "selectors.greedy",
    "ImportanceSample": "selectors.importance",
    "LocalCoresets": "selectors.local",
    "RandomSample": "selectors.random_sample",
    "RegCNN": "selectors.regcnn",
    "RegENN": "selectors.regenn",
    "Representatives": "selectors.representatives",
    "RidgeFitness": "learners.ridge",
    "Result": "jobs.result",
    "SMITS": "selectors.smits",
    "SelectThenFit": "selectors.select_then_fit",
    "Selection": "selectors.selection",
    "Selector": "selectors.base",
    "SummarySample": "selectors.summary",
    "SummarySplit": "selectors.summary.split",
    "TeacherSample": "selectors.teacher",
    "Verdict": "study.verdict",
    "audit": "jobs.audit",
    "check_selector": "selectors.contract",
    "compare": "selectors.comparison",
    "forget": "jobs.forget",
    "instance_weights": "kernels.smits",
    "knn": "kernels.neighbours",
    "load_dataset": "papers.datasets",
    "nsga2": "kernels.nsga2",
    "plot_comparison": "plots.comparison",
    "plot_formulas": "plots.formula",
    "plot_front": "plots.front",
    "plot_selection": "plots.selection",
    "plot_target": "plots.selection",
    "reproduce": "papers",
    "score_rows": "study.row_scores",
    "select": "jobs.interface",
    "semantic_crossover": "kernels.gsgp",
    "semantic_mutation": "kernels.gsgp",
    "smallest_size": "selectors.comparison",
    "smits_rank": "kernels.smits",
}
# Users never make these, but results hold them, and so pickles name them.
_STORED = {
    "Dataset": "papers.datasets.dataset",
    "Front": "kernels.nsga2",
    "GroupScore": "study.measurements",
    "Growth": "selectors.auto.growth",
    "Influence": "selectors.auto.influence",
    "LabelCoder": "learners.label_coder",
    "Likeness": "study.likeness",
    "Measurement": "study.measurements",
    "Prototypes": "selectors.auto.prototypes",
    "Recent": "selectors.auto.recent",
    "TableEncoder": "problem.features",
}

__all__ = list(_PUBLIC)
__version__ = _VERSION


def __getattr__(name: str) -> Any:
    name = _migrations.OLD_CLASSES.get(name, name)
    if (module := _PUBLIC.get(name) or _STORED.get(name)) is None:
        raise AttributeError(f"module 'coresift' has no attribute {name!r}")
    return getattr(import_module(f"coresift.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_migrations.provide_old_modules(__getattr__)
