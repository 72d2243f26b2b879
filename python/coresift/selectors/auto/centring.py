"""Mending another method's rows, so that their model predicts the true rates or mean."""

from dataclasses import replace

import numpy as np

from coresift.learners.fits import Fit
from coresift.selectors.base import Context
from coresift.selectors.selection import Selection
from coresift.selectors.teacher import rounds_for
from coresift.selectors.teacher.centred import CentredRounds
from coresift.study import Study

CENTRING_FITS = 5
# Each swap undoes some of the method's work, so its rows may be this many times as far off.
SLACK = 1.6


def needs_centring(study: Study) -> bool:
    """In time order, the true rates are those to come, which the table does not tell."""
    kind = rounds_for(study.learner, study.training, study.distils)
    return issubclass(kind, CentredRounds) and study.problem.times is None


def centred(
    chosen: Selection, fits: int, study: Study, context: Context
) -> tuple[Selection, Fit | None]:
    """Among the study's candidates, with at most so many fits of the user's model."""
    pool, count = study.training, len(chosen.rows)
    is_open = fits > 1 and count < len(pool) and not context.deadline.is_late()
    if not (is_open and chosen.weights is None and needs_centring(study)):
        return chosen, None
    # The rounds' weights would undo quotas that these rows never had.
    pool = replace(pool, receiver=pool.receiver._replace(weighs=False))
    taught = study.teach(pool, np.arange(len(pool)), count, context.deadline)
    rounds = rounds_for(study.learner, pool, study.distils)(study, pool, taught, count)
    assert isinstance(rounds, CentredRounds)
    rounds.mend(start := np.searchsorted(study.candidates, chosen.rows), fits, SLACK)
    if rounds.kept is start:
        return chosen, rounds.fit
    return Selection(study.candidates[rounds.kept]), rounds.fit
