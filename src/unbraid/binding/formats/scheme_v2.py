"""Version 2 of the scheme: version 1 with a profile for each trait, or with a finger sensor."""

from dataclasses import replace
from typing import Any

import numpy as np

from unbraid.binding.formats import ridges, scheme_v1
from unbraid.binding.formats.scheme_v1 import require
from unbraid.binding.front_ends.base import FrontEnd
from unbraid.binding.front_ends.profile import Profile, Ranges, band_starts
from unbraid.binding.front_ends.traits import Trait
from unbraid.binding.parts import Parts
from unbraid.imaging.models.extractor import name_in
from unbraid.support.checks import whole_number


class Reader(scheme_v1.Reader):
    _retired = None

    def parts(self) -> Parts:
        parts = replace(super().parts(), probe_samples=self._samples("probe_samples"))
        if ridges.is_described_by(self._header["extractor"]):
            ridges.check_codec(parts.codec)
            return replace(parts, retired=ridges.why_retired(self._header["extractor"]))
        return parts

    def _front(self, width: int) -> FrontEnd:
        if (extractor := self._header["extractor"]) is None:
            return self._embeddings(width)
        if ridges.is_described_by(extractor):
            return ridges.read(self, extractor, width)
        front = replace(self._embeddings(width), description=extractor)
        named = isinstance(extractor["kind"], str) and name_in(extractor)
        require(named and len(front.traits) == 1, "its extractor")
        return front

    def _trait(self, entry: dict[str, Any]) -> Trait:
        trait, columns = super()._trait(entry), entry["columns"]
        named = isinstance(columns, list) and all(isinstance(name, str) for name in columns)
        require(named and len(set(columns)) == len(columns) in (0, trait.n_features), "a column")
        count = whole_number("axes", entry["axes"], 1, trait.n_features)
        mean, axes = self.reals(trait.n_features), self.reals(trait.n_features, count)
        require(np.abs(axes).max() <= 1.001, "a profile")
        bands = len(band_starts(count)) + 1
        centres, margins = self.reals(bands), self.scales(bands)
        low, high = self.reals(2, trait.n_features)
        profile = Profile(mean, axes, centres, margins, Ranges(low, high, self.scales(1).item()))
        return replace(trait, columns=tuple(columns), profile=profile)
