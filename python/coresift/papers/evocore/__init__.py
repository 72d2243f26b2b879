"""The second paper: how small can a coreset for ridge be?"""

from coresift.papers.evocore.cells import METHOD_STAGES, OPTIONAL_METHODS, RESULTS, methods, run
from coresift.papers.evocore.report import report

__all__ = ["METHOD_STAGES", "OPTIONAL_METHODS", "RESULTS", "methods", "report", "run"]

TASK = "classification"
RUNS = MOST_RUNS = 10
