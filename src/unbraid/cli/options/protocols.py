"""Options that say which rows fit, which enrol, and which pairs are tried.

Each field has the name of a study's argument.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from unbraid.cli.options.common import panel_option


@dataclass(frozen=True, kw_only=True)
class Protocols:
    """A split, and the session to enrol in."""

    split: Annotated[
        str | None,
        panel_option("Protocol", "COLUMN|FILE", "Says train or test for each row or person."),
    ] = None
    enroll_session: Annotated[
        str | None,
        panel_option("Protocol", "NAME", "The session to enrol in; by default, each one's first."),
    ] = None

    @property
    def paths(self) -> list[Path | None]:
        """The files that are read."""
        return [Path(self.split)] if self.split and Path(self.split).is_file() else []


@dataclass(frozen=True, kw_only=True)
class ScoredProtocols(Protocols):
    """For commands that score pairs: also a trial list, and where the scores go."""

    trials: Annotated[
        Path | None,
        panel_option("Protocol", "FILE", "Pairs to try, as LFW, VoxCeleb or Kaldi list them."),
    ] = None
    scores: Annotated[
        Path | None,
        panel_option("Output", "FOLDER", "Write the scores here, for bob.measure and pyeer."),
    ] = None

    @property
    def paths(self) -> list[Path | None]:
        return [*super().paths, self.trials]
