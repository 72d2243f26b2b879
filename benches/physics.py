"""Twenty textbook formulas, as tables without noise."""

import ast
from typing import Any

import numpy as np
import sympy

# Each variable is uniform in [1, 5], unless its range is given.
LAWS: dict[str, tuple[str, dict[str, tuple[float, float]]]] = {
    "gravitation": ("g*m1*m2/r**2", {}),
    "Coulomb's law": ("q1*q2/(4*pi*eps*r**2)", {}),
    "kinetic energy": ("m*(u**2 + v**2 + w**2)/2", {}),
    "ideal gas": ("n*k*t/v", {}),
    "pendulum": ("2*pi*sqrt(l/g)", {}),
    "uniform acceleration": ("x + v*t + a*t**2/2", {}),
    "potential energy": ("g*m1*m2*(1/r2 - 1/r1)", {}),
    "Lorentz force": ("q*(e + b*v*sin(theta))", {}),
    "thin lens": ("1/(1/d1 + n/d2)", {}),
    "centre of mass": ("(m1*r1 + m2*r2)/(m1 + m2)", {}),
    "relativistic mass": ("m/sqrt(1 - v**2/c**2)", {"v": (1, 2), "c": (3, 10)}),
    "adding velocities": ("(u + v)/(1 + u*v/c**2)", {}),
    "Doppler effect": ("f/(1 - v/c)", {"v": (1, 2), "c": (3, 10)}),
    "normal density": ("exp(-(x/s)**2/2)/(sqrt(2*pi)*s)", {"x": (1, 3), "s": (1, 3)}),
    "distance": ("sqrt((x2 - x1)**2 + (y2 - y1)**2)", {}),
    "isothermal work": ("n*k*t*log(v2/v1)", {}),
    "barometric formula": ("n*exp(-m*g*h/(k*t))", {}),
    "interference": ("i1 + i2 + 2*sqrt(i1*i2)*cos(delta)", {}),
    "Planck's oscillator": ("h*f/(exp(h*f/(k*t)) - 1)", {}),
    "projectile's range": ("v**2*sin(2*theta)/g", {"theta": (0.1, 1.5)}),
}


def sample(name: str, seed: int, widen: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """1,000 rows. `widen` divides each range's start and multiplies its end."""
    text, ranges = LAWS[name]
    law = sympy.sympify(text)
    variables = sorted(law.free_symbols, key=str)
    low, high = np.array([ranges.get(str(variable), (1, 5)) for variable in variables]).T
    X = np.random.default_rng(seed).uniform(low / widen, high * widen, (1000, len(variables)))
    return X, sympy.lambdify(variables, law)(*X.T)


def nodes(name: str) -> int:
    parts = ast.walk(ast.parse(LAWS[name][0]))
    return sum(
        isinstance(part, ast.BinOp | ast.UnaryOp | ast.Name | ast.Constant) for part in parts
    )


def miss(model: Any, name: str) -> float:
    """The RMSE on new rows from wider ranges, relative to the target's standard deviation."""
    X, y = sample(name, seed=1, widen=1.2)
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std())
