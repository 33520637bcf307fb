"""A transform as a scheme holds it. A linear one is applied without scikit-learn."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from unbraid.support.arrays import Reals
from unbraid.transforms import format_v1


class StoredTransform:
    """The bytes of a transform file, and the map that they describe."""

    def __init__(self, data: bytes, name: str = "The transform") -> None:
        self.data, self._name = data, name
        header, arrays = format_v1.unpack(data, name)
        self.method = str(header["method"])
        self.n_features, self.n_components = int(header["n_features"]), int(header["n_components"])
        self.columns = tuple(map(str, header["feature_names"]))
        self._arrays = {key: array for key, array in arrays.items() if key != "header"}

    def apply(self, values: Reals) -> Reals:
        """The features of each row."""
        arrays = self._arrays
        if arrays.keys() - {"offset_"} == {"mean_", "projection_"}:
            features: Reals = (values - arrays["mean_"]) @ arrays["projection_"]
            return features + arrays["offset_"] if "offset_" in arrays else features
        if arrays.keys() == {"features_"}:
            return values[:, arrays["features_"]]
        with warnings.catch_warnings():
            # The scheme has put the columns in order already.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(self._network.features(values))

    @cached_property
    def _network(self) -> Any:
        from unbraid.transforms.storage import transform_from_bytes

        return transform_from_bytes(self.data, self._name)
