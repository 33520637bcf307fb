"""Figures with their 95% intervals, in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unbraid.recognition.evaluation import Recognition
    from unbraid.security.intervals import Rate
    from unbraid.studies.decorrelate.study import Figures
    from unbraid.studies.reproduce.fingers import FingerRow

Interval = tuple[float, float]


def percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 1e-6 or share == 0 else "<0.0001%"


def share_within(share: float, interval: Interval) -> str:
    return f"{percent(share)} ({percent(interval[0])} to {percent(interval[1])})"


def rate_within(rate: "Rate | None") -> str:
    return "–" if rate is None else share_within(rate.rate, rate.interval)


def eer_within(found: "Recognition | Figures | FingerRow") -> str:
    if found.eer is None:
        return "–"
    if found.eer_interval is None:
        return f"{found.eer:.2%} (no interval)"
    return "{:.2%} ({:.2%} to {:.2%})".format(found.eer, *found.eer_interval)


def bits_within(bits: float | None, interval: Interval | None, unit: str = "") -> str:
    if bits is None or interval is None:
        return "–"
    return f"{bits:.1f}{unit} ({interval[0]:.0f} to {interval[1]:.0f})"
