"""The second paper: how small can a coreset for ridge be?"""

from coresift.experiments.evocore.cells import RESULTS, methods, run
from coresift.experiments.evocore.report import report

__all__ = ["RESULTS", "methods", "report", "run"]

TASK = "classification"
RUNS = MOST_RUNS = 10
