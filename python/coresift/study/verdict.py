"""The verdict that users get: the measurements, with their words."""

from dataclasses import dataclass

from coresift.study import verdict_words
from coresift.study.measurements import Measurements
from coresift.support.naming import top_level

HEADLINES = {
    "better": "the kept rows beat a random sample",
    "ahead": "the kept rows are ahead of a random sample, but by a gap that could be chance",
    "level": "the kept rows did not beat a random sample: the gap is within its spread",
    "worse": "the kept rows did not beat a random sample: they are worse",
}


@top_level
@dataclass(frozen=True)
class Verdict(Measurements):
    """The kept rows beside random samples and the whole table, on rows that none of them saw.

    Attributes
    ----------
    kept, random, reference : Measurement
        Each has `size`, `score`, `interval` and `fit_seconds`. `random` is the mean of `samples`.
        `reference` is the whole table if `is_whole`, or else the largest sample that was fitted.
    baseline : Measurement or None
        Of a constant prediction.
    teacher : Measurement or None
        Of the teacher itself, if the kept rows carry its predictions.
    weighted : Measurement or None
        Of as many rows that may rely on weights, where that was worth trying. `weighted_worth` is
        their worth.
    giveaways : tuple of str
        The columns that each nearly give the target away.
    outcome : {"better", "ahead", "level", "worse"}
        The kept rows against the random samples. Only "better" and "worse" are beyond chance.
    worth : int
        About how many random rows score as the kept ones do, at most the reference's size.
    worth_range : (int, int) or None
        What the held-out rows' noise allows. In time order, what a later stretch may bring.
    payback_fits, payback_fits_against_random : int or None
        After how many fits the selection has saved its own time, if ever: against fitting the
        reference, and against fitting a random sample of `worth` rows.
    groups : tuple
        The values of categorical columns that suffer or vanish, and all those of ``by``. Each has
        `column`, `value`, `rows`, `kept`, `held_out`, `loss`, `reference_loss` and `suffers`.
    advice : str
    """

    @property
    def advice(self) -> str:
        advice = verdict_words.advice(self) + verdict_words.REGIONS * self.suits_regions
        return verdict_words.with_doubt(self, advice)

    @property
    def headline(self) -> str:
        if not self.giveaways:
            return self._finding
        return f"{verdict_words.giveaway(self.giveaways)}, and with it {self._finding}"

    @property
    def _finding(self) -> str:
        if self.outcome == "level" and not any(self.beat_baseline):
            return "the kept rows cannot be judged: no model beat a constant prediction"
        if self.outcome == "level" and self.random.score - self.kept.score > self.spread:
            return "the kept rows did not beat a random sample: they are behind, perhaps by chance"
        return HEADLINES[self.outcome]

    def wording(self) -> verdict_words.Wording:
        """What was measured, each score with its name and interval, and what follows them."""
        return verdict_words.wording(self)

    def __str__(self) -> str:
        measure, rows, sentences = self.wording()
        lines = [f"  {name:<35} {score:<20}{interval}".rstrip() for name, score, interval in rows]
        opening = [f"Verdict: {self.headline}.", f"Advice: {self.advice}.", f"  {measure}:"]
        return "\n".join([*opening, *lines, *sentences, *verdict_words.group_lines(self)])
