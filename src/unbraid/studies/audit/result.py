"""What an audit found."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unbraid.independence.dimension import Dimension
from unbraid.independence.graph.clique.search import Clique
from unbraid.independence.graph.metrics import Ideal, Pair
from unbraid.independence.hsic.pairwise import PairTests
from unbraid.recognition.evaluation import Recognition
from unbraid.studies.result import Result, report_module
from unbraid.support.arrays import Reals
from unbraid.support.files import PathLike, atomic_file
from unbraid.support.text import counted

if TYPE_CHECKING:
    import pandas as pd

# The analytic nulls reject up to a third more than α of independent pairs.
_NULL_SLACK = 4 / 3
# The gamma null rejects 4α of them at six rows, and 1.5α at twenty.
_GAMMA_SLACK_WITH_FEW_ROWS = 5
_STRONG_EFFECT = 0.1
_OVERWHELMING = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(PairTests, Result):
    """The matrices are m × m, and features go by column index. docs/audit.md explains each figure.

    `ndc` is the descending curve over the features that vary; `degree_centrality` has the same
    values in the order of the columns. `level` is the one that decided: `alpha`, unless `fdr` set
    it. `recognition` is None without repeated labels. `protocols` has it "within_session",
    "across_sessions" and on the "trial_list", where those apply.
    """

    kind = "audit"

    n_samples: int
    n_features: int
    n_identities: int | None
    n_groups: int | None
    feature_names: tuple[str, ...]
    constant_features: tuple[int, ...]
    duplicate_rows: int
    too_few_identities: bool
    alpha: float
    fdr: float | None
    random_state: int
    nmcs: float
    clique: Clique
    evidence_centrality: Reals
    ideal: Ideal
    worst_pairs: tuple[Pair, ...]
    worst_features: tuple[int, ...]
    effective_dimension: Dimension
    recognition: Recognition | None
    warnings: tuple[str, ...]
    protocols: dict[str, Recognition]
    # Some rows of the worst pairs, for the scatter plots: pair × 2 × row.
    _scatter: NDArray[np.float64]

    def __repr__(self) -> str:
        return f"<AuditResult: {self.verdict}>"

    @property
    def verdict(self) -> str:
        """The result in plain words."""
        varying = len(self.ndc)
        finding = self._finding(varying * (varying - 1) // 2)
        if self.recognition is None:
            return finding
        eer, interval = self.recognition.eer, self.recognition.eer_interval
        within = "" if interval is None else " ({:.2%} to {:.2%})".format(*interval)
        return f"{finding} The equal error rate (EER) is {eer:.2%}{within}."

    def _finding(self, pairs: int) -> str:
        failed = 1 - self.nec
        lax = self.null == "gamma" and self.too_few_identities
        slack = _GAMMA_SLACK_WITH_FEW_ROWS if lax else _NULL_SLACK
        chance = slack * self.level + 3 * math.sqrt(self.level / pairs)
        shares = f"{failed:.1%} of {counted(pairs, 'pair')} fail the test, against "
        shares += f"{100 * self.level:.3g}%" if self.fdr is None else "almost none"
        shares += " by chance."
        worst = self.worst_pairs[0]
        if self.null == "gamma" and self.caveats.repeats:
            return (
                f"Not to be relied on: {failed:.1%} of pairs fail, but the gamma null fails "
                "independent features too when identities repeat."
            )
        if failed > chance and (pairs * failed > 1.5 or worst.p_value < self.level / pairs):
            return f"The features are dependent: {shares}"
        if worst.effect_size > _STRONG_EFFECT and worst.p_value < _OVERWHELMING / pairs:
            return f"A few pairs are strongly dependent, though only {shares}"
        if self.too_few_identities:
            return f"Too little data to tell: {shares}"
        return f"No dependence detected beyond chance: {shares}"

    def to_frame(self) -> "pd.DataFrame":
        """One row a feature."""
        import pandas as pd

        return pd.DataFrame(self._feature_columns()).rename_axis("index")

    def to_graphml(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the independence graph to `path`, replacing a file only with `overwrite`.

        An edge joins features with no dependence detected.
        """
        with atomic_file(path, overwrite=overwrite) as stream:
            report_module("graphml").write_graphml(self, stream)

    def _feature_columns(self) -> dict[str, Any]:
        indices = np.arange(self.n_features)
        return {
            "name": self.feature_names,
            "constant": np.isin(indices, self.constant_features),
            "in_clique": np.isin(indices, self.clique.members),
            "degree_centrality": self.degree_centrality,
            "evidence_centrality": self.evidence_centrality,
            "mean_effect_size": self.feature_effect_size,
        }

    def _figures(self) -> dict[str, Any]:
        plain = (
            *("verdict", "n_samples", "n_features", "n_identities", "n_groups"),
            *("null", "alpha", "fdr", "level", "permutations", "random_state"),
            *("nec", "nmcs", "clique", "ndc", "ideal", "mean_effect_size", "effective_dimension"),
            *("too_few_identities", "constant_features", "duplicate_rows", "recognition"),
            *("worst_features", "protocols"),
        )
        names = self.feature_names
        return {
            **{name: getattr(self, name) for name in plain},
            "worst_pairs": [
                {**asdict(pair), "names": [names[pair.first], names[pair.second]]}
                for pair in self.worst_pairs
            ],
            "features": self._feature_columns(),
        }
