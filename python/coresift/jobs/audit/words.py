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
    size, tested = found.tables.size, len(found.tables.both) - found.tables.size
    serious = {finding for finding in ("leak", "drift", "identifier") if found.columns[finding]}
    for finding, whole in (("overlap", tested), ("label", size), ("copy", size)):
        if len(found.counted(finding)) >= max(SERIOUS_SHARE * whole, 1):
            serious.add(finding)
    return serious | ({"group"} if found.in_known_groups else set())


def sentences(found: Found) -> list[str]:
    serious = serious_findings(found)
    said = [*_about_scores(found), *_about_rows(found), *_about_unusable(found)]
    said.sort(key=lambda pair: pair[0] not in serious)
    return ["Nothing serious was found."] * (not serious) + [sentence for _, sentence in said]


def _about_unusable(found: Found) -> Iterator[tuple[str, str]]:
    if identifiers := list(found.columns["identifier"]):
        yield (
            "identifier",
            (
                f"Nearly every row has its own value of {listed(identifiers, MOST_NAMED)}, as "
                f"with an identifier or free text; {option('ignore')} leaves a column out."
            ),
        )
    if constants := list(found.columns["constant"]):
        yield "constant", f"Every row has the same value of {listed(constants, MOST_NAMED)}."


def _about_scores(found: Found) -> Iterator[tuple[str, str]]:
    tables, tested = found.tables, len(found.tables.both) - found.tables.size
    if leaks := list(found.columns["leak"]):
        lead, it = giveaway(leaks), "them" if len(leaks) > 1 else "it"
        ignoring = option("ignore", leaks if len(leaks) > 1 else leaks[0])
        if is_command_line():
            ignoring = " ".join(option("ignore", name) for name in leaks)
        yield (
            "leak",
            (
                f"{lead[0].upper()}{lead[1:]}.{_harm(found, 'leak', it)} Unless you know {it} "
                f"when you predict, leave {it} out with {ignoring}."
            ),
        )
    if len(overlap := found.counted("overlap")):
        yield (
            "overlap",
            (
                f"{_are(len(overlap), tested, 'test row')} in the training table too."
                + _harm(found, "overlap", "those test rows")
            ),
        )
    if found.in_known_groups:
        yield (
            "group",
            (
                f"The training table has the {tables.roles.group!r} of "
                f"{_part(found.in_known_groups, tested, 'test row')} too, so their score says "
                "little about new groups."
            ),
        )
    for is_in_time, where in ((False, "in the test table"), (True, f"over {tables.roles.time!r}")):
        drift = [
            (name, own.gap) for name, own in found.drift.items() if own.is_in_time == is_in_time
        ]
        if drift:
            (first, widest), rest = drift[0], drift[1:MOST_NAMED]
            names = [f"{name!r} ({gap:.0%})" for name, gap in rest]
            names += [f"{len(drift) - MOST_NAMED:,} more"] * (len(drift) > MOST_NAMED)
            named = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
            yield (
                "drift",
                (
                    f"{first!r} is distributed differently {where}, by {widest:.0%} of the rows."
                    + f" So {'are' if len(rest) > 1 else 'is'} {named}." * bool(rest)
                    + _moved_class(found, is_in_time)
                ),
            )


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


def _about_rows(found: Found) -> Iterator[tuple[str, str]]:
    size, target = found.tables.size, found.tables.train.problem.target
    if wrong := len(found.counted("label")):
        yield "label", f"The target looks wrong in {_part(wrong, size)}."
    elif not found.can_tell_labels:
        yield "label", CANNOT_TELL
    if len(copies := found.counted("copy")["row"].to_numpy()):
        sentence = f"{_are(len(copies), size)} copied from earlier ones, exactly or nearly."
        if target.n_classes:
            before = target.class_sizes / size
            after = np.bincount(np.delete(target.labels, copies), minlength=len(before))
            moves = (after := after / after.sum()) - before
            if abs(moves[label := int(moves.argmin())]) > 2 * SERIOUS_SHARE:
                sentence += (
                    f" Without them, the class {target.name_of(label)} falls from "
                    f"{before[label]:.0%} to {after[label]:.0%}, so keep them if they are "
                    "real events."
                )
        yield "copy", sentence
    if conflicts := len(found.counted("conflict")):
        yield "conflict", f"Equal features have different targets in {_part(conflicts, size)}."
    if outliers := len(found.counted("outlier")):
        yield "outlier", f"{_are(outliers, size)} far from all others."
    equal = found.repeated.by_chance
    if count := int(np.count_nonzero(equal < size)):
        yield "", f"Chance can explain {_part(count, size, 'repeated row')}, which cleaning keeps."
    if count := len(equal) - count:
        tested = _are(count, len(found.tables.both) - size, "test row")
        yield "", f"{tested} equal to a training row, but chance can explain that."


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
