"""Schemes that take pictures, through extractors that the door must be given."""

import numpy as np
import pytest
from store_tools import OLD_KEY, Token, answer

from unbraid import InputError, Scheme, Store, UnbraidWarning

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")


class Squares:
    """Its features are the squares in the upper or the lower half of a picture."""

    def __init__(self, half):
        self.name, self.half = f"half {half}", half

    def embed(self, pictures):
        return (
            np.array([np.asarray(x)[::8, ::8].reshape(2, 40)[self.half] for x in pictures]) - 128.0
        )


@pytest.fixture(scope="module")
def pictures():
    random = np.random.default_rng(0)
    values = random.normal(128, 30, (103, 1, 10, 8)) + random.normal(0, 4, (103, 4, 10, 8))
    return values.clip(0, 255).astype(np.uint8).repeat(8, axis=2).repeat(8, axis=3)


@pytest.fixture(scope="module")
def schemes(pictures):
    fitting, labels = pictures[3:].reshape(-1, 80, 64), np.repeat(range(100), 4)
    return [Scheme.fit(fitting, labels, key_bits=32, extractor=Squares(half)) for half in (0, 1)]


def test_a_bad_capture_costs_nothing_and_is_the_same_for_an_unknown_name(
    location, schemes, pictures
):
    with Store.create(location, schemes[0], device_key=(token := Token())) as store:
        key, _ = store.enroll("alice", pictures[0, :3])
        token.calls, blank = 0, np.zeros((80, 64), np.uint8)
        assert {answer(store, user, blank) for user in 4 * ["alice", "nobody"]} == {"BadCapture"}
        assert token.calls == store.users()["alice"].failures == 0
        assert store.log()[-1].outcome == "bad capture"
        assert store.unlock("alice", pictures[0, 3]) == key


def test_each_scheme_finds_its_extractor_and_a_missing_one_costs_no_attempt(
    tmp_path, schemes, pictures
):
    def door(extractor):
        return Store.open(tmp_path / "users.db", device_key=OLD_KEY, extractor=extractor)

    store = Store.create(tmp_path / "users.db", schemes[0], device_key=OLD_KEY)
    key, code = store.enroll("alice", pictures[0, :3])
    assert door(Squares(0)).unlock("alice", pictures[0, 3]) == key
    with pytest.raises(InputError, match="half 0"):
        door(Squares(1))
    store.adopt(schemes[1])
    for lacking in (None, Squares(1)):
        with pytest.raises(InputError, match="half 0"):
            door(lacking).unlock("alice", pictures[0, 3])
    assert store.users()["alice"].failures == 0
    with pytest.warns(UnbraidWarning, match="not tried"):
        bobs, _ = door(Squares(1)).enroll("bob", pictures[1, :3])
    both = door([Squares(0), Squares(1)])
    assert both.unlock("alice", pictures[0, 3]) == door(None).recover("alice", code) == key
    assert both.unlock("bob", pictures[1, 3]) == bobs
