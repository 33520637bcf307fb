"""Checks on the numbers that callers pass."""

import math
import secrets
from numbers import Integral, Real
from typing import Any

from unbraid.support.errors import InputError, option

MAX_SEED = 2**32 - 1


def whole_number(name: str, value: object, low: int, high: float = math.inf) -> int:
    """`value`, if it is a whole number from `low` to `high`. `name` is the argument's."""
    return int(_within(Integral, name, value, low, high))


def real_number(name: str, value: object, low: float, high: float = math.inf) -> float:
    """`value`, if it is a finite number from `low` to `high`. `name` is the argument's."""
    return float(_within(Real, name, value, low, high))


def as_seed(random_state: object) -> int:
    """The seed to use and record; None draws one."""
    if random_state is None:
        return secrets.randbelow(MAX_SEED + 1)
    return whole_number("random_state", random_state, 0)


def _within(kind: type, name: str, value: Any, low: float, high: float) -> Any:
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    number: Any = value
    if is_number and low <= number <= high and number != math.inf:
        return number
    span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
    whole = "whole " if kind is Integral else ""
    raise InputError(f"{option(name)} must be a {whole}number {span}, not {value!r}.")
