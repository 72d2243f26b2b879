"""Column names in formulas, where each stays text however odd it is."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Sequence

LATEX_ESCAPES = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def quoted(name: str, reserved: Collection[str]) -> str:
    """In backticks, unless it can only be read as a name."""
    if name.isidentifier() and name.isprintable() and name not in reserved:
        return name
    return "`" + _printable(name).replace("`", "``") + "`"


def in_latex(name: str) -> str:
    if re.fullmatch("[A-Za-z]", name):
        return name
    return r"\text{" + "".join(LATEX_ESCAPES.get(sign, sign) for sign in _printable(name)) + "}"


def identifiers(names: Sequence[str], reserved: str) -> list[str]:
    """Distinct Python variables like the names, none of which matches the pattern `reserved`."""
    taken: dict[str, None] = {}
    for name in names:
        # Python itself reads names in this normal form.
        signs = unicodedata.normalize("NFKC", name)
        word = "".join(sign if f"x{sign}".isidentifier() else " " for sign in signs)
        word = "_".join(word.split())
        word = word if word.isidentifier() else f"x_{word}"
        while (
            word in taken or keyword.iskeyword(word) or re.fullmatch(f"{reserved}|__debug__", word)
        ):
            word += "_"
        taken[word] = None
    return list(taken)


def reading_source(names: Sequence[str], positions: Sequence[int]) -> list[str]:
    """Statements that make `X` an array of these columns. A frame's are found by any `names`."""
    by_position = f"X = np.asarray(X)[:, {list(positions)}].astype(np.float64)"
    if not (positions and names):
        return [by_position]
    return [
        'if hasattr(X, "columns"):',
        f"    names = {[names[position] for position in positions]!a}",
        "    X = [np.asarray(X[name]) for name in names]",
        "    # Dates and durations count in seconds.",
        "    X = [x.astype('M8[us]') if x.size and hasattr(x[0], 'toordinal') else x for x in X]",
        "    X = [x - np.datetime64(0, 's') if x.dtype.kind == 'M' else x for x in X]",
        "    X = [x / np.timedelta64(1, 's') if x.dtype.kind == 'm' else x for x in X]",
        "    X = np.array(X, dtype=np.float64).T",
        "else:",
        f"    {by_position}",
    ]


def _printable(name: str) -> str:
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in name)
