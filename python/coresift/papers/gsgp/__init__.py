"""The first paper: does removing rows hurt GSGP?"""

from coresift.papers.gsgp.cells import RESULTS, methods, run
from coresift.papers.gsgp.report import report

__all__ = ["RESULTS", "methods", "report", "run"]

TASK = "regression"
RUNS, MOST_RUNS = 50, 1000
