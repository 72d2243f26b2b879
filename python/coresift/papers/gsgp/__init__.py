"""The first paper: does removing rows hurt GSGP?"""

from coresift.papers.gsgp.cells import METHOD_STAGES, OPTIONAL_METHODS, RESULTS, methods, run
from coresift.papers.gsgp.report import report

__all__ = ["METHOD_STAGES", "OPTIONAL_METHODS", "RESULTS", "methods", "report", "run"]

TASK = "regression"
RUNS, MOST_RUNS = 50, 1000
