import dataclasses
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from unbraid import BadCapture, InputError, NoMatch, Record, Scheme, UnbraidWarning
from unbraid.data.synthetic import independent_embeddings

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")


def opens(scheme, enrolment, probe):
    try:
        key, record = scheme.enroll(enrolment, device_key=False)
        assert scheme.verify(record, probe) == key
    except (BadCapture, NoMatch):
        return False
    return True


def test_owners_get_their_keys_and_strangers_none(scheme, people):
    assert all(opens(scheme, own[:3], own[3]) for own in people)
    assert not any(opens(scheme, own[:3], people[0, 3]) for own in people[1:])


def test_enrolling_again_shares_nothing(scheme, people):
    (key, record), (other_key, other) = (
        scheme.enroll(people[0, :3], device_key=False) for _ in range(2)
    )
    assert len(key) == 32
    assert key != other_key
    assert record.salt != other.salt
    assert sum(a == b for a, b in zip(record.helper, other.helper, strict=True)) < 8
    assert key not in record.to_bytes()


def test_files_round_trip_and_are_not_replaced(scheme, people, tmp_path):
    key, record = scheme.enroll(people[0, :3], device_key=False)
    for name, thing in (("scheme", scheme), ("record", record)):
        thing.save(tmp_path / name)
        with pytest.raises(InputError, match="already exists"):
            thing.save(tmp_path / name)
    loaded = Scheme.load(tmp_path / "scheme")
    assert loaded.verify(Record.load(tmp_path / "record"), people[0, 3]) == key
    assert (tmp_path / "record").stat().st_mode & 0o777 == 0o600


def test_samples_may_be_lists_frames_or_one_vector(scheme, people):
    assert opens(scheme, pd.DataFrame(people[0, :3]), people[0, 3].tolist())
    assert opens(scheme, list(people[0, :3]), pd.Series(people[0, 3]))
    with pytest.warns(UnbraidWarning, match="calibrated for 3"):
        assert opens(scheme, people[0, 0], people[0, 1:].astype(np.float32))


def test_threads_may_share_a_scheme(scheme, people):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda own: opens(scheme, own[:3], own[3]), people))


def test_an_own_key_is_wrapped(scheme, people):
    own = b"sixteen byte key"
    key, record = scheme.enroll(people[0, :3], key=own, device_key=False)
    assert key == own == scheme.verify(record, people[0, 3])
    assert own not in record.to_bytes()
    for bad in (b"", bytes(4097), "text"):
        with pytest.raises(InputError, match="key"):
            scheme.enroll(people[0, :3], key=bad, device_key=False)


def test_both_factors_are_needed(scheme, people):
    key, record = scheme.enroll(people[0, :3], passphrase="caf\u00e9")
    assert scheme.verify(record, people[0, 3], passphrase="cafe\u0301") == key
    stripped = dataclasses.replace(record, has_passphrase=False)
    for tried, probe, passphrase in [
        (record, people[0, 3], "cafe"),
        (record, people[0, 3], None),
        (stripped, people[0, 3], None),
        (record, people[1, 3], "café"),
    ]:
        with pytest.raises(NoMatch):
            scheme.verify(tried, probe, passphrase=passphrase)
    with pytest.raises(InputError, match="passphrase"):
        scheme.enroll(people[0, :3], passphrase="")


@pytest.mark.parametrize(
    ("probe", "message"),
    [
        (np.ones(47), "48 features"),
        (np.full(48, np.nan), "NaN"),
        (np.full(48, 1e200), "within"),
        (np.ones((256, 48)), "255"),
        ({"a": np.ones(48), "b": np.ones(48)}, "one array"),
        (np.ones((0, 48)), None),
        ([], None),
        (None, None),
        ("text", None),
    ],
)
def test_bad_samples_are_refused(scheme, people, probe, message):
    record = scheme.enroll(people[0, :3], device_key=False)[1]
    with pytest.raises(InputError, match=message):
        scheme.verify(record, probe)
    with pytest.raises(InputError, match=message):
        scheme.enroll(probe, device_key=False)


def test_failed_or_foreign_samples_cannot_be_enrolled(scheme, people):
    with pytest.raises(InputError, match="all equal"):
        scheme.enroll(np.zeros(48), device_key=False)
    with pytest.raises(InputError, match="far outside"):
        scheme.enroll(1000 * people[0], device_key=False)
    assert not opens(scheme, people[0], np.zeros(48))


def test_samples_with_an_offset_are_refused(scheme, people):
    with pytest.raises(BadCapture, match="open for other people"):
        scheme.enroll(people[0, :3] + 5, device_key=False)
    with warnings.catch_warnings(action="error", category=UnbraidWarning):
        for own in people:
            scheme.enroll(own[:3], device_key=False)


def test_the_plain_scheme_works_and_keeps_to_its_own_records(scheme, fitting, people):
    noise = np.random.default_rng(0).standard_normal((len(fitting.values), 8))
    with pytest.warns(UnbraidWarning, match="easy to link"):
        plain = Scheme.fit(
            np.hstack([fitting.values, noise]),
            fitting.labels,
            key_bits=32,
            rotate=False,
            whiten=False,
        )
    padded = np.hstack([people[0], noise[:5]])
    assert plain.width < 52
    assert opens(plain, padded[:3], padded[3])
    with pytest.raises(InputError, match="another scheme"):
        scheme.verify(plain.enroll(padded, device_key=False)[1], people[0])
    with pytest.raises(InputError, match="takes no second factor"):
        plain.enroll(padded, passphrase="x")
    with pytest.raises(InputError, match="device_key=False") as caught:
        plain.enroll(padded)
    assert not {"passphrase", "DeviceKey.create"} & set(re.findall(r"[\w.]+", str(caught.value)))


def test_exact_zeros_do_not_reach_the_helper_data():
    data = independent_embeddings(500, 4, 32, correlation=0.99)
    sparse = np.maximum(data.values, 0)
    plain = Scheme.fit(sparse[:800], data.labels[:800], key_bits=12, rotate=False, whiten=False)
    strangers = sparse[800:].reshape(-1, 4, 32)
    helpers = np.array(
        [list(plain.enroll(own[:3], device_key=False)[1].helper) for own in strangers]
    )
    # An atom would put half of a coefficient's z on one point for each symbol.
    assert stats.mode(helpers % 64).count.max() < 0.15 * len(strangers)


def test_fused_traits_are_all_needed(fitting, people):
    def traits(rows):
        return {"face": rows[..., :24], "voice": 1000 * rows[..., 24:]}

    fused = Scheme.fit(traits(fitting.values), fitting.labels, key_bits=44)
    assert (fused.traits, fused.width) == (("face", "voice"), 48)
    enrolment, probe = traits(people[0, :3]), traits(people[0, 3])
    assert opens(fused, enrolment, dict(reversed(probe.items())))
    assert not opens(fused, enrolment, probe | {"voice": traits(people[1, 3])["voice"]})
    with pytest.raises(InputError, match="face, voice"):
        fused.enroll({"face": enrolment["face"]}, device_key=False)
    with pytest.raises(InputError, match="equally many rows"):
        fused.enroll(enrolment | {"voice": probe["voice"]}, device_key=False)


def test_named_columns_may_come_in_any_order(fitting, people):
    names = [f"f{number}" for number in range(48)]
    frame = pd.DataFrame(fitting.values, columns=names)
    fitted = Scheme.from_bytes(Scheme.fit(frame, fitting.labels, key_bits=32).to_bytes())
    own = pd.DataFrame(people[0], columns=names)
    assert opens(fitted, own[:3], own[sorted(names)][3:])
    with pytest.raises(InputError, match="Missing: 'f0'"):
        fitted.enroll(own.rename(columns={"f0": "other"}), device_key=False)
