"""What a comparison found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from unbraid.data.templates import Templates
from unbraid.studies.compare.repeats import FIGURES, Difference, OverSplits
from unbraid.studies.compare.rows import GAMMAS, Criteria, Row
from unbraid.studies.result import Result, report_module, split_intervals
from unbraid.support.text import inert
from unbraid.transforms.base import Transform

BASELINE = "baseline"
NOISE = "noise"
NOISE_LEVEL = 0.75
# The customary limit, within which a gain in NEC is not mostly bought with noise.
_FAIR_EER_RATIO = 2


@dataclass(frozen=True)
class Side:
    """The size of one side of a split."""

    samples: int
    identities: int
    persons: int

    @classmethod
    def of(cls, templates: Templates) -> "Side":
        rows = len(templates.values)
        identities = rows if templates.labels is None else len(np.unique(templates.labels))
        persons = identities if templates.groups is None else len(np.unique(templates.groups))
        return cls(rows, identities, persons)


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """`rows` has the baseline, each method, then the noise control.

    `features` has each row's held-out features, and `transforms` each method's fitted transform.
    With several `repeats`, those are of the first split, and `spreads` and `differences` of all.
    """

    kind = "compare"

    rows: dict[str, Row]
    fitting: Side
    measuring: Side
    protocol: Criteria
    preset: str
    features: dict[str, NDArray[Any]] = field(repr=False)
    transforms: dict[str, Transform] = field(repr=False)
    gammas: tuple[float, ...] = GAMMAS
    warnings: tuple[str, ...] = ()
    repeats: int = 1
    spreads: dict[str, dict[str, OverSplits]] = field(default_factory=dict)
    differences: tuple[Difference, ...] = ()

    @property
    def eer_limit(self) -> float:
        """The EER up to which a row's NEC counts: twice the first row's, or two errors."""
        name, first = next(iter(self.rows.items()))
        return _FAIR_EER_RATIO * max(self.mean_of(name, "eer"), 1 / first.recognition.n_genuine)

    @property
    def contenders(self) -> list[str]:
        """The rows within `eer_limit`, by their NEC, the highest first."""
        rows = [name for name in self.spreads or self.rows if name != NOISE]
        fair = [name for name in rows if self.mean_of(name, "eer") <= self.eer_limit]
        return sorted(fair, key=lambda name: -self.mean_of(name, "nec"))

    @property
    def ties(self) -> list[str]:
        """The first of the `contenders`, and those whose NEC cannot be told from its."""
        best, *others = self.contenders
        apart = [
            {d.first, d.second} for d in self.differences if d.figure == "nec" and d.beyond_noise
        ]
        return [best, *(name for name in others if {best, name} not in apart)]

    @property
    def winner(self) -> str | None:
        """The row whose NEC is the best beyond the noise of the splits, if there is one."""
        has_rivals = len(self.spreads.keys() - {NOISE}) > 1
        return self.ties[0] if has_rivals and len(self.ties) == 1 else None

    def mean_of(self, name: str, figure: str) -> float:
        """Over the splits, the row `name`'s `figure`: nec, eer, key_bits or guessing_bits."""
        if name in self.spreads:
            return self.spreads[name][figure].mean
        return FIGURES[figure](self.rows[name]) or 0

    def _figures(self) -> dict[str, Any]:
        return self._fields_but("protocol", "features", "transforms") | {
            "n_samples": self.fitting.samples + self.measuring.samples,
            "n_features": next(iter(self.rows.values())).width,
            **vars(self.protocol),
            "ideal_nec": 1 - self.protocol.alpha,
            "rows": list(self.rows.values()),
            "winner": self.winner,
        }

    def to_frame(self) -> pd.DataFrame:
        """One line a method. Rates are fractions."""
        lines = [split_intervals(_flat(row)) for row in self.rows.values()]
        frame = pd.DataFrame(lines).set_index("method")
        for name, figures in self.spreads.items():
            for figure, found in figures.items():
                frame.loc[name, [f"{figure}_mean", f"{figure}_sd"]] = found.mean, found.deviation
        return frame.astype({"key_bits": "Int64"})

    def to_csv(self) -> str:
        """`to_frame` as CSV text."""
        return str(self.to_frame().rename(inert).to_csv(float_format="%.6g", lineterminator="\n"))

    def to_latex(self) -> str:
        """The report's tables as LaTeX, which needs no package."""
        return str(report_module("latex").latex_tables(report_module("compare").tables(self)))


def _flat(row: Row) -> dict[str, Any]:
    graphs = {
        f"{figure}_{null}": getattr(getattr(row, null), figure)
        for null in ("paper", "grouped")
        for figure in ("nec", "nmcs", "clique_size", "clique_proven")
    }
    return {
        "method": row.method,
        "width": row.width,
        **graphs,
        "mean_effect_size": row.grouped.mean_effect_size,
        "participation_ratio": row.participation_ratio,
        "components_99": row.components_99,
        "eer": row.recognition.eer,
        "eer_interval": row.recognition.eer_interval,
        "key_bits": row.key_bits,
        "joint_p_value": row.joint_p_value,
        **{f"capacity_gamma_{g:g}": bits for g, bits in zip(GAMMAS, row.capacity, strict=True)},
        "guessing_bits": row.guessing_bits,
        "guessing_interval": row.guessing_interval,
        **{f"eer_{name}": found.eer for name, found in row.protocols.items()},
    }
