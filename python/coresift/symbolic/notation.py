"""A formula's code as values, text, NumPy, LaTeX and SymPy."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.kernels.formula import Code
from coresift.support.extras import require
from coresift.symbolic.names import in_latex, quoted

T = TypeVar("T")

ARITHMETIC = ("add", "sub", "mul")
UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "square": np.square,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "abs": np.abs,
}
SUM, PRODUCT, POWER, ATOM = range(4)


class Syntax(NamedTuple):
    """How an operator is written, how tightly it binds, and how tightly its arguments must."""

    pattern: str
    binding: int = ATOM
    needs: tuple[int, int] = (SUM, SUM)


TEXT = {
    **{name: Syntax(f"{name}({', '.join(['{}'] * own.nin)})") for name, own in UFUNCS.items()},
    "add": Syntax("{} + {}", SUM, (SUM, PRODUCT)),
    "sub": Syntax("{} - {}", SUM, (SUM, PRODUCT)),
    "mul": Syntax("{}*{}", PRODUCT, (PRODUCT, POWER)),
    "div": Syntax("{}/{}", PRODUCT, (PRODUCT, POWER)),
    "pow": Syntax("{}**{}", POWER, (ATOM, ATOM)),
    "square": Syntax("{}**2", POWER, (ATOM, ATOM)),
}
NUMPY = {
    name: Syntax(syntax.pattern.replace(name, f"np.{UFUNCS[name].__name__}"), *syntax[1:])
    for name, syntax in TEXT.items()
}
LATEX = {
    **{
        name: Syntax(rf"\{name}\left({', '.join(['{}'] * own.nin)}\right)", POWER)
        for name, own in UFUNCS.items()
    },
    "add": TEXT["add"],
    "sub": TEXT["sub"],
    "mul": TEXT["mul"]._replace(pattern=r"{} \cdot {}"),
    "div": Syntax(r"\frac{{{}}}{{{}}}", POWER),
    "pow": Syntax("{}^{{{}}}", POWER, (ATOM, SUM)),
    "square": Syntax("{}^{{2}}", POWER, (ATOM, SUM)),
    "sqrt": Syntax(r"\sqrt{{{}}}", POWER),
    "abs": Syntax(r"\left|{}\right|"),
}


def count_nodes(code: Code) -> int:
    """A square is printed with its exponent."""
    return len(code) + code.count("square")


def features_in(code: Code) -> list[int]:
    return sorted({token for token in code if isinstance(token, int)})


def evaluate(code: Code, X: Floats) -> Floats:
    """NaN or infinite where the formula is undefined."""
    with np.errstate(all="ignore"):
        values = _fold(code, lambda feature: X[:, feature], np.float64, UFUNCS)
    return np.full(len(X), values)


def as_plain_text(code: Code, names: Sequence[str]) -> str:
    return _written(code, lambda feature: quoted(names[feature], UFUNCS), _number, TEXT, "({})")


def as_numpy(code: Code, variables: Mapping[int, str]) -> str:
    return _written(code, variables.__getitem__, _number, NUMPY, "({})")


def as_latex(code: Code, names: Sequence[str]) -> str:
    def number(value: float) -> str:
        digits, _, exponent = _number(value).partition("e")
        return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits

    return _written(code, lambda at: in_latex(names[at]), number, LATEX, r"\left({}\right)")


def as_sympy(code: Code, names: Sequence[str]) -> Any:
    sympy = require("sympy", "sympy")
    functions = {
        **{name: getattr(sympy, name) for name in ("sqrt", "exp", "log", "tanh", "sin", "cos")},
        **{name: getattr(operator, name) for name in (*ARITHMETIC, "pow")},
        "div": operator.truediv,
        "square": lambda base: base**2,
        # SymPy would spend seconds on comparing the arguments.
        "min": lambda *pair: sympy.Min(*pair, evaluate=False),
        "max": lambda *pair: sympy.Max(*pair, evaluate=False),
        "abs": lambda argument: sympy.Abs(argument, evaluate=False),
    }

    def number(value: float) -> Any:
        is_small_whole = value.is_integer() and abs(value) < 1e6
        return sympy.Integer(int(value)) if is_small_whole else sympy.Float(value)

    return _fold(code, lambda at: sympy.Symbol(names[at], real=True), number, functions)


def _number(value: float) -> str:
    """The shortest text that reads back as the same value."""
    plain, scientific = repr(value).removesuffix(".0"), np.format_float_scientific(value, trim="-")
    return scientific if len(scientific) + 1 < len(plain) else plain


def _fold(
    code: Code,
    feature: Callable[[int], T],
    constant: Callable[[float], T],
    functions: Mapping[str, Callable[..., T]],
) -> T:
    stack: list[T] = []
    for token in code:
        if isinstance(token, str):
            count = UFUNCS[token].nin
            stack[-count:] = [functions[token](*stack[-count:])]
        else:
            stack.append(feature(token) if isinstance(token, int) else constant(token))
    [whole] = stack
    return whole


def _written(
    code: Code,
    name: Callable[[int], str],
    number: Callable[[float], str],
    syntaxes: Mapping[str, Syntax],
    brackets: str,
) -> str:
    def writer(syntax: Syntax) -> Callable[..., tuple[str, int]]:
        def write(*arguments: tuple[str, int]) -> tuple[str, int]:
            texts = [
                text if binding >= needed else brackets.format(text)
                for (text, binding), needed in zip(arguments, syntax.needs, strict=False)
            ]
            return syntax.pattern.format(*texts), syntax.binding

        return write

    def constant(value: float) -> tuple[str, int]:
        return (text := number(value)), PRODUCT if value < 0 or " " in text else ATOM

    writers = {own: writer(syntax) for own, syntax in syntaxes.items()}
    return _fold(code, lambda feature: (name(feature), ATOM), constant, writers)[0]
