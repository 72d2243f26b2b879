"""Finds the rows of a table that are worth training on.

The names in ``__all__`` are the public interface. Submodules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coresift._core import VERSION as _VERSION

if TYPE_CHECKING:
    from coresift.datasets import load_dataset as load_dataset
    from coresift.evaluation.comparison import compare as compare
    from coresift.evaluation.comparison import smallest_size as smallest_size
    from coresift.experiments import reproduce as reproduce
    from coresift.fitness.ridge import RidgeFitness as RidgeFitness
    from coresift.gsgp import GSGPRegressor as GSGPRegressor
    from coresift.kernels.gsgp import semantic_crossover as semantic_crossover
    from coresift.kernels.gsgp import semantic_mutation as semantic_mutation
    from coresift.kernels.neighbours import knn as knn
    from coresift.kernels.nsga2 import nsga2 as nsga2
    from coresift.kernels.smits import instance_weights as instance_weights
    from coresift.kernels.smits import smits_rank as smits_rank
    from coresift.plots.comparison import plot_comparison as plot_comparison
    from coresift.plots.front import plot_front as plot_front
    from coresift.plots.selection import plot_selection as plot_selection
    from coresift.plots.selection import plot_target as plot_target
    from coresift.selectors.auto import AutoSelector as AutoSelector
    from coresift.selectors.evocore import EvoCore as EvoCore
    from coresift.selectors.greedy import GreedyCoreset as GreedyCoreset
    from coresift.selectors.random_sample import RandomSample as RandomSample
    from coresift.selectors.regcnn import RegCNN as RegCNN
    from coresift.selectors.regenn import RegENN as RegENN
    from coresift.selectors.representatives import Representatives as Representatives
    from coresift.selectors.select_then_fit import SelectThenFit as SelectThenFit
    from coresift.selectors.smits import SMITS as SMITS

# Imported on first use, so that `coresift --help` does not wait for scikit-learn.
_MODULES = {
    "AutoSelector": "selectors.auto",
    "EvoCore": "selectors.evocore",
    "GSGPRegressor": "gsgp",
    "GreedyCoreset": "selectors.greedy",
    "RandomSample": "selectors.random_sample",
    "RegCNN": "selectors.regcnn",
    "RegENN": "selectors.regenn",
    "Representatives": "selectors.representatives",
    "RidgeFitness": "fitness.ridge",
    "SMITS": "selectors.smits",
    "SelectThenFit": "selectors.select_then_fit",
    "compare": "evaluation.comparison",
    "instance_weights": "kernels.smits",
    "knn": "kernels.neighbours",
    "load_dataset": "datasets",
    "nsga2": "kernels.nsga2",
    "plot_comparison": "plots.comparison",
    "plot_front": "plots.front",
    "plot_selection": "plots.selection",
    "plot_target": "plots.selection",
    "reproduce": "experiments",
    "semantic_crossover": "kernels.gsgp",
    "semantic_mutation": "kernels.gsgp",
    "smallest_size": "evaluation.comparison",
    "smits_rank": "kernels.smits",
}

__all__ = list(_MODULES)
__version__ = _VERSION


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'coresift' has no attribute {name!r}")
    return getattr(import_module(f"coresift.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
