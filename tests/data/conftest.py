from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest


class Sample(NamedTuple):
    """Twelve rows: three persons with two identities each."""

    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def frame(self, **columns):
        features = pd.DataFrame(self.values).add_prefix("f")
        return pd.concat([pd.DataFrame(columns), features], axis=1)

    def check(self, templates, *, labels=True, groups=False):
        np.testing.assert_array_equal(templates.values, self.values)
        for found, expected, wanted in (
            (templates.labels, self.labels, labels),
            (templates.groups, self.groups, groups),
        ):
            assert (found is not None) == wanted
            if wanted:
                assert pd.factorize(found)[0].tolist() == pd.factorize(expected)[0].tolist()


@pytest.fixture
def sample():
    # Sixty-fourths are exact in every float type, bfloat16 too, and in six decimals.
    values = (2 * np.random.default_rng(0).integers(-60, 60, (12, 5)) + 1) / 64
    labels = np.repeat([11, 12, 21, 22, 31, 32], 2)
    return Sample(values, labels, labels // 10)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
