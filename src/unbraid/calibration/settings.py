"""The options of a calibration. `Scheme.fit` and `unbraid calibrate` both take them from here."""

from dataclasses import dataclass, field, fields
from typing import Any

from unbraid.binding.limits import MAX_KEY_BITS, MAX_SAMPLES, MAX_WIDTH, MIN_KEY_BITS, MIN_WIDTH
from unbraid.support.checks import as_seed, real_number, whole_number
from unbraid.support.errors import InputError


def _option(default: float | None, text: str, *span: float) -> Any:
    return field(default=default, metadata={"help": text, "span": span})


@dataclass(frozen=True)
class Settings:
    key_bits: int | None = _option(
        None, "The key's length; by default the longest feasible.", MIN_KEY_BITS, MAX_KEY_BITS
    )
    max_frr: float = _option(0.1, "The acceptable false-rejection rate; 10% is 0.1.", 0, 0.5)
    enroll_samples: int = _option(3, "How many captures an enrolment will have.", 1, MAX_SAMPLES)
    probe_samples: int = _option(1, "How many captures a verification will have.", 1, MAX_SAMPLES)
    hold_out: float = _option(0.0, "A share of the persons to keep back for `assess`.", 0, 0.9)
    gamma: float = _option(0.2, "Roll-off, 0 to 1: more hides more and carries less.", 0, 1)
    width: int | None = _option(
        None, "Whitened directions; by default a safe number.", MIN_WIDTH, MAX_WIDTH
    )
    rotate: bool = _option(True, "Rotate for each record; the paper does not.")
    whiten: bool = _option(True, "Whiten the features; the paper does not.")
    sensor: str | None = _option(
        None, "Overrides what finger-vein settles, in words such as upright,dark,0.1-0.8."
    )
    allow_weak: bool = _option(False, "Go on even if under a quarter of the key is protected.")
    random_state: int = 0

    def __post_init__(self) -> None:
        for each in fields(self):
            value, span = getattr(self, each.name), each.metadata.get("span")
            if span and not (value is None and each.default is None):
                check = real_number if each.type is float else whole_number
                object.__setattr__(self, each.name, check(each.name, value, *span))
        object.__setattr__(self, "random_state", as_seed(self.random_state))
        if self.width is not None and not self.whiten:
            raise InputError("A width counts whitened directions; give none without whitening.")
