"""Frozen schemes of version 3, all synthetic. Each probe picture has a hair, which is masked."""

import json
from pathlib import Path

import numpy as np
import pytest

from unbraid import DeviceKey, NoMatch, Record, Scheme

FROZEN = Path(__file__).parents[1] / "frozen" / "schemes-v3"
VECTORS = json.loads((FROZEN / "vectors.json").read_text())
DEVICE = DeviceKey.from_bytes(bytes(range(32)))


@pytest.mark.parametrize("name", ["embeddings", "finger", "palm"])
def test_the_frozen_record_opens_for_its_owner_alone(name):
    scheme, case = Scheme.load(FROZEN / f"{name}.scheme"), VECTORS[name]
    record = Record.from_bytes(bytes.fromhex(case["record"]))
    owner, stranger = (case.get(who, FROZEN / f"{name}-{who}.png") for who in ("owner", "stranger"))
    assert scheme.to_bytes()[8:10] == b"\3\0"
    assert scheme.verify(record, owner, device_key=DEVICE).hex() == case["key"]
    with pytest.raises(NoMatch):
        scheme.verify(record, stranger, device_key=DEVICE)
    # The arithmetic from a sample to its directions has not moved.
    predicted = scheme._probe(owner).predicted(3, None)
    np.testing.assert_allclose(predicted[: len(case["predicted"])], case["predicted"], atol=0.03)
