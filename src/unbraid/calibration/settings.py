"""What a calibration is asked for, and the limits on it."""

from dataclasses import dataclass

from unbraid.binding.limits import (
    MAX_KEY_BITS,
    MAX_SAMPLES,
    MAX_WIDTH,
    MIN_KEY_BITS,
    MIN_WIDTH,
)
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError

MIN_PERSONS = 10

DEFAULT_GAMMA = 0.2


@dataclass(frozen=True)
class Settings:
    """The options of `Scheme.fit`, checked."""

    key_bits: int | None = None
    enroll_samples: int = 3
    gamma: float = DEFAULT_GAMMA
    rotate: bool = True
    whiten: bool = True
    width: int | None = None
    max_frr: float = 0.1
    hold_out: float = 0.0
    random_state: int = 0

    def __post_init__(self) -> None:
        if self.key_bits is not None:
            self._whole("key_bits", MIN_KEY_BITS, MAX_KEY_BITS)
        if self.width is not None:
            self._whole("width", MIN_WIDTH, MAX_WIDTH)
            if not self.whiten:
                raise InputError("A width counts whitened directions; give none without whitening.")
        self._whole("enroll_samples", 1, MAX_SAMPLES)
        self._whole("random_state", 0, 2**32 - 1)
        for name, high in (("gamma", 1), ("max_frr", 0.5), ("hold_out", 0.9)):
            object.__setattr__(self, name, real_number(name, getattr(self, name), 0, high))

    def _whole(self, name: str, low: int, high: int) -> None:
        object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))
