"""An audit in a few sentences, the most serious first."""

from collections.abc import Iterator

import numpy as np

from coresift.jobs.audit.finding import Found
from coresift.learners.metric import show_number
from coresift.problem.containers import as_text
from coresift.study.verdict_words import giveaway
from coresift.study.wrong_labels import CANNOT_TELL
from coresift.support.wording import is_command_line, listed, option

MOST_NAMED = 5
# Fewer copies, wrong labels or overlapping rows than this share of their table hardly matter.
SERIOUS_SHARE = 0.005


def serious_findings(found: Found) -> set[str]:
    tables = found.tables
    counts = found.counts | {"group": found.in_known_groups, "infinite": len(tables.infinite)}
    least = dict.fromkeys(["leak", "drift", "identifier", "group", "infinite"], 1.0)
    least |= dict.fromkeys(["label", "copy"], SERIOUS_SHARE * tables.size)
    least["overlap"] = SERIOUS_SHARE * tables.tested
    return {finding for finding in least if counts[finding] >= max(least[finding], 1)}


def sentences(found: Found) -> list[str]:
    serious = serious_findings(found)
    said = sorted(_sentences(found), key=lambda pair: pair[0] not in serious)
    return ["Nothing serious was found."] * (not serious) + [sentence for _, sentence in said]


def _sentences(found: Found) -> Iterator[tuple[str, str]]:
    """Each with its finding."""
    tables, counts, size, tested = (
        found.tables,
        found.counts,
        found.tables.size,
        found.tables.tested,
    )
    if counts["leak"]:
        yield "leak", _leak(found)
    if count := counts["overlap"]:
        harm = _harm(found, "overlap", "those test rows")
        yield "overlap", f"{_are(count, tested, 'test row')} in the training table too.{harm}"
    if count := found.in_known_groups:
        shared = f"the {tables.roles.group!r} of {_part(count, tested, 'test row')} too"
        yield (
            "group",
            f"The training table has {shared}, so their score says little about new groups.",
        )
    for is_in_time in sorted({own.is_in_time for own in found.drift.values()}):
        yield "drift", _drift(found, is_in_time) + _moved_class(found, is_in_time)
    if tables.infinite:
        rows = _part(int(np.any(list(tables.infinite.values()), axis=0).sum()), size + tested)
        names = listed(list(tables.infinite), MOST_NAMED)
        yield "infinite", f"Most models refuse the infinite values of {names}, in {rows}."
    if count := counts["label"]:
        yield "label", f"The target looks wrong in {_part(count, size)}."
    elif not found.can_tell_labels:
        yield "label", CANNOT_TELL
    if count := counts["copy"]:
        copied = f"{_are(count, size)} copied from earlier ones, exactly or nearly."
        yield "copy", copied + _fallen_class(found)
    if count := counts["conflict"]:
        yield "conflict", f"Equal features have different targets in {_part(count, size)}."
    if count := counts["outlier"]:
        yield "outlier", f"{_are(count, size)} far from all others."
    if count := int(np.count_nonzero(found.repeated.by_chance < size)):
        yield "", f"Chance can explain {_part(count, size, 'repeated row')}, which cleaning keeps."
    if count := len(found.repeated.by_chance) - count:
        equal = f"{_are(count, tested, 'test row')} equal to a training row"
        yield "", f"{equal}, but chance can explain that."
    if names := listed(list(found.columns["identifier"]), MOST_NAMED):
        own = f"Nearly every row has its own value of {names}, as with an identifier or free text"
        yield "identifier", f"{own}; {option('ignore')} leaves a column out."
    if names := listed(list(found.columns["constant"]), MOST_NAMED):
        yield "constant", f"Every row has the same value of {names}."


def _leak(found: Found) -> str:
    leaks = list(found.columns["leak"])
    lead, it = giveaway(leaks), "them" if len(leaks) > 1 else "it"
    ignoring = option("ignore", leaks if len(leaks) > 1 else leaks[0])
    if is_command_line():
        ignoring = " ".join(option("ignore", name) for name in leaks)
    return (
        f"{lead[0].upper()}{lead[1:]}.{_harm(found, 'leak', it)} Unless you know {it} when you "
        f"predict, leave {it} out with {ignoring}."
    )


def _drift(found: Found, is_in_time: bool) -> str:
    drift = [(name, own.gap) for name, own in found.drift.items() if own.is_in_time == is_in_time]
    (first, widest), rest = drift[0], drift[1:MOST_NAMED]
    where = f"over {found.tables.roles.time!r}" if is_in_time else "in the test table"
    names = [f"{name!r} ({gap:.0%})" for name, gap in rest]
    names += [f"{len(drift) - MOST_NAMED:,} more"] * (len(drift) > MOST_NAMED)
    named = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    others = f" So {'are' if len(rest) > 1 else 'is'} {named}." * bool(rest)
    return f"{first!r} is distributed differently {where}, by {widest:.0%} of the rows.{others}"


def _moved_class(found: Found, is_in_time: bool) -> str:
    labels = found.tables.labels
    if labels is None or not found.tables.both.target.n_classes:
        return ""
    if (drift := found.drift.get(labels.name)) is None or drift.is_in_time != is_in_time:
        return ""
    codes, names = as_text(labels.to_list())
    counts = [np.bincount(codes[drift.sides == side], minlength=len(names)) for side in (0, 1)]
    before, after = (own / own.sum() for own in counts)
    # Among roots, a rare class that doubles outweighs a common one that makes room for it.
    most = np.abs(np.sqrt(after) - np.sqrt(before)).argmax()
    return f" The class {names[most]!r} goes from {before[most]:.1%} to {after[most]:.1%}."


def _fallen_class(found: Found) -> str:
    if not (target := found.tables.train.problem.target).n_classes:
        return ""
    distinct = target.take(np.delete(np.arange(found.tables.size), found.counted("copy")["row"]))
    before, after = (own.class_sizes / len(own.values) for own in (target, distinct))
    label = int((before - after).argmax())
    return (
        f" Without them, the class {target.name_of(label)} falls from {before[label]:.0%} to "
        f"{after[label]:.0%}, so keep them if they are real events."
    ) * bool(before[label] - after[label] > 2 * SERIOUS_SHARE)


def _harm(found: Found, finding: str, what: str) -> str:
    if (harm := found.harms.get(finding)) is None:
        return ""
    rows = "the test table" if harm.is_on_test else "held-out rows"
    first, second = (show_number(own, 3) for own in (harm.with_it, harm.without_it))
    return f" A booster's {harm.metric} on {rows} is {first} with {what}, and {second} without."


def _part(count: int, whole: int, noun: str = "row") -> str:
    share = f" ({count / whole:.1%})" * (count >= whole / 1000)
    return f"{count:,} {noun}{'s' * (count > 1)}{share}"


def _are(count: int, whole: int, noun: str = "row") -> str:
    return f"{_part(count, whole, noun)} {'are' if count > 1 else 'is'}"
