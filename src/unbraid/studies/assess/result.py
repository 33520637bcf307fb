"""What an assessment found."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from unbraid.calibration.baselines import Baseline
from unbraid.security.attacks.cost import Attack
from unbraid.security.attacks.several_records import SeveralRecords
from unbraid.security.error_rates import ErrorRates
from unbraid.security.intervals import Rate
from unbraid.security.leakage import Leakage
from unbraid.security.linkability import Linkability
from unbraid.security.tradeoff import Tradeoff
from unbraid.studies.audit.warnings import MIN_TRUSTED_IDENTITIES
from unbraid.studies.result import Result, report_module, split_intervals
from unbraid.support.errors import InputError
from unbraid.support.text import counted

# Past this, what a key protects says nothing, as its owner cannot have it either.
_USELESS_FRR = 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment(Result):
    """`security_bits` is log₂ of the key checks that the cheapest attack found takes, capped at
    the key length. It is an upper bound on security, with the 95% `security_interval`.
    `cheapest_attack` names that attack, if one beat trying every secret, and `estimated` tells that
    the figure comes from ranks or is `extrapolated` from a model. `observed_bits` is the least cost
    at which a record really opened, if one did. The people tested could never show more than
    `showable_bits`. No figure assumes a device key.

    `frr` and `far` are at the scheme's own key length, and `frr` counts each `failure_to_enrol` and
    `failure_to_acquire`. If hardly anybody could enrol, all that needs records is None or empty.
    If no probe could be read, so are the `tradeoff` and the `baselines`.
    """

    kind: ClassVar[str] = "assessment"

    security_bits: float | None = None
    security_interval: tuple[float, float] | None = None
    cheapest_attack: str | None = None
    estimated: bool = False
    extrapolated: bool = False
    observed_bits: float | None = None
    showable_bits: float | None = None
    key_bits: int
    frr: float
    frr_interval: tuple[float, float]
    far: float | None = None
    failure_to_enrol: Rate
    failure_to_acquire: Rate
    error_rates: tuple[ErrorRates, ...]
    attacks: tuple[Attack, ...] = ()
    several_records: SeveralRecords | None = None
    baselines: tuple[Baseline, ...] = ()
    leakage: Leakage | None = None
    linkability: Linkability | None = None
    tradeoff: Tradeoff | None = None
    fingerprint: str
    width: int
    gamma: float
    rotate: bool
    enroll_samples: int
    probe_samples: int
    across_sessions: bool
    n_samples: int
    n_identities: int
    n_persons: int
    n_enrolled_persons: int
    on_calibration_data: bool
    effort: str
    random_state: int
    warnings: tuple[str, ...]

    def gate_failures(self, min_bits: float) -> list[str]:
        """Why this assessment does not show `min_bits` of security; empty if nothing says so."""
        failures = []
        if self.security_bits is not None and self.security_bits < min_bits:
            failures.append(
                f"the cheapest attack takes 2^{self.security_bits:.2f} key checks, fewer than "
                f"2^{min_bits:g}."
            )
        if self.n_enrolled_persons < MIN_TRUSTED_IDENTITIES:
            failures.append(
                f"{counted(self.n_enrolled_persons, 'person')} could be enrolled, and a gate needs "
                f"{MIN_TRUSTED_IDENTITIES}."
            )
        if self.frr > _USELESS_FRR:
            failures.append(f"{self.frr:.0%} of genuine probes are refused or rejected.")
        if self.on_calibration_data:
            failures.append("the scheme was calibrated on this very data.")
        return failures

    def to_csv(self, table: str = "error_rates") -> str:
        """One table: "scheme", "error_rates", "attacks", "several_records" or "baselines"."""
        tables: dict[str, str] = report_module("assessment.tables").csv_tables(self)
        if table not in tables:
            raise InputError(f"This assessment has the tables {', '.join(tables)}; not {table!r}.")
        return tables[table]

    def to_latex(self) -> str:
        """The report's tables, as LaTeX that needs no package."""
        return str(report_module("assessment.tables").latex(self))

    def to_frame(self) -> pd.DataFrame:
        """One row a key length."""
        rows = []
        for row in self.error_rates:
            cells: dict[str, Any] = {"key_bits": row.key_bits}
            rates = {"frr": row.frr, "far": row.far, "fnmr": row.fnmr}
            if self.across_sessions:
                rates["frr_within_session"] = row.within_session_frr
            for name, rate in rates.items():
                cells |= {name: rate and rate.rate, f"{name}_interval": rate and rate.interval}
            cells["security_bits"] = row.security_bits
            rows.append(split_intervals(cells | {"security_bits_interval": row.security_interval}))
        return pd.DataFrame(rows).astype(float).astype({"key_bits": int}).set_index("key_bits")
