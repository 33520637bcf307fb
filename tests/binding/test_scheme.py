import dataclasses
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from unbraid import BadCapture, InputError, NoMatch, Record, Scheme, UnbraidWarning, make_transform
from unbraid.data.synthetic import entangled_embeddings, independent_embeddings
from unbraid.data.templates import Templates
from unbraid.transforms.storage import transform_from_bytes

pytestmark = [
    pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning"),
    pytest.mark.usefixtures("seeded_secrets"),
]


def opens(scheme, enrolment, probe):
    try:
        key, record = scheme.enroll(enrolment)
        assert scheme.verify(record, probe) == key
    except (BadCapture, NoMatch):
        return False
    return True


def test_owners_get_their_keys_and_strangers_none(scheme, people):
    assert all(opens(scheme, own[:3], own[3]) for own in people)
    assert not any(opens(scheme, own[:3], people[0, 3]) for own in people[1:])


def test_enrolling_again_shares_nothing(scheme, people):
    (key, record), (other_key, other) = (scheme.enroll(people[0, :3]) for _ in range(2))
    assert len(key) == 32
    assert key != other_key
    assert record.salt != other.salt
    assert sum(a == b for a, b in zip(record.helper, other.helper, strict=True)) < 8
    assert key not in record.to_bytes()


def test_files_round_trip_and_are_not_replaced(scheme, people, tmp_path):
    key, record = scheme.enroll(people[0, :3])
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
    key, record = scheme.enroll(people[0, :3], key=own)
    assert key == own == scheme.verify(record, people[0, 3])
    assert own not in record.to_bytes()
    for bad in (b"", bytes(4097), "text"):
        with pytest.raises(InputError, match="key"):
            scheme.enroll(people[0, :3], key=bad)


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
    record = scheme.enroll(people[0, :3])[1]
    with pytest.raises(InputError, match=message):
        scheme.verify(record, probe)
    with pytest.raises(InputError, match=message):
        scheme.enroll(probe)


def test_failed_or_foreign_samples_cannot_be_enrolled(scheme, people):
    with pytest.raises(InputError, match="all equal"):
        scheme.enroll(np.zeros(48))
    with pytest.raises(InputError, match="far outside"):
        scheme.enroll(1000 * people[0])
    assert not opens(scheme, people[0], np.zeros(48))


def test_samples_with_an_offset_are_refused(scheme, people):
    with pytest.raises(BadCapture, match="open for other people"):
        scheme.enroll(people[0, :3] + 5)
    with warnings.catch_warnings(action="error", category=UnbraidWarning):
        for own in people:
            scheme.enroll(own[:3])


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
        scheme.verify(plain.enroll(padded)[1], people[0])
    with pytest.raises(InputError, match="needs a scheme with the rotation"):
        plain.enroll(padded, passphrase="x")


def test_calibration_is_repeatable_and_keeps_no_rows(scheme, fitting):
    assert Scheme.fit(fitting, key_bits=44).to_bytes() == scheme.to_bytes()
    assert not any(row[:2].tobytes() in scheme.to_bytes() for row in fitting.values)


def test_the_expected_rate_holds_for_strangers():
    scheme = Scheme.fit(independent_embeddings(200, 5, 32), key_bits=None, max_frr=0.2)
    strangers = independent_embeddings(600, 4, 32, random_state=1).values.reshape(600, 4, 32)
    frr = 1 - np.mean([opens(scheme, own[:3], own[3]) for own in strangers])
    expected = scheme.expected_frr
    assert 0.08 < expected[scheme.key_bits] <= 0.2
    assert frr == pytest.approx(expected[scheme.key_bits], abs=0.09)
    assert expected[min(expected)] < 0.03 < 0.5 < expected[max(expected)]


def test_a_key_too_long_is_refused_with_the_feasible_length(fitting):
    with pytest.raises(
        InputError, match=r"cannot carry a key of 128 bits.*feasible length is \d+ bits"
    ):
        Scheme.fit(fitting, key_bits=128)
    noise = np.random.default_rng(0).standard_normal(fitting.values.shape)
    with pytest.raises(InputError, match="No length"):
        Scheme.fit(noise, fitting.labels, key_bits=None)


def test_only_keys_below_64_bits_are_warned_of(scheme):
    assert any("below 64 bits" in warning for warning in scheme._parts.findings["warnings"])
    long = Scheme.fit(independent_embeddings(150, 4, 64, correlation=0.97), key_bits=64)
    assert long._parts.findings["warnings"] == []


@pytest.mark.parametrize(
    "options",
    [
        {"key_bits": 4},
        {"key_bits": 32.5},
        {"gamma": 1.1},
        {"gamma": float("nan")},
        {"width": 49},
        {"enroll_samples": 0},
        {"hold_out": 1},
        {"transform": "nothing"},
        {"transform": object()},
        {"transform": {"face": "pca"}},
    ],
)
def test_bad_settings_are_refused(fitting, options):
    with pytest.raises(InputError):
        Scheme.fit(fitting, **{"key_bits": 32, **options})


def test_too_little_data_is_refused(fitting):
    with pytest.raises(InputError, match="at least 10 persons"):
        Scheme.fit(fitting.values, fitting.labels, groups=fitting.labels // 20, key_bits=16)
    with pytest.raises(InputError, match="labels"):
        Scheme.fit(fitting.values, key_bits=16)
    with pytest.raises(InputError, match="features that vary"):
        Scheme.fit(np.ones((600, 48)), fitting.labels, key_bits=16)
    with pytest.raises(InputError, match="16,384"):
        Scheme.fit(dict.fromkeys("ab", np.eye(2, 9000)), [0, 1], key_bits=16)


def test_ten_persons_are_enough_to_try():
    with pytest.warns(UnbraidWarning, match="only 10 persons"):
        small = Scheme.fit(independent_embeddings(10, 8, 12, correlation=0.99), key_bits=8)
    assert 4 <= small.width <= 12


def test_the_width_stops_at_the_real_dimension():
    assert 20 <= Scheme.fit(entangled_embeddings(200, 4, 96, sources=24), key_bits=16).width <= 26


def test_the_rehearsal_catches_records_that_open_with_no_sample():
    data = entangled_embeddings(200, 4, 128, sources=12)
    with pytest.warns(UnbraidWarning, match="unsafe"):
        unwhitened = Scheme.fit(data, key_bits=24, whiten=False)
    assert unwhitened._parts.findings["blind_openings"] > 10


def test_the_rehearsal_catches_whitened_faces_at_full_width(real_data):
    with np.load(real_data / "embeddings" / "faces_insightface.npz") as stored:
        values, labels = stored["embeddings"], stored["labels"]
    with pytest.warns(UnbraidWarning, match="unsafe"):
        Scheme.fit(values[labels % 5 < 3], labels[labels % 5 < 3], key_bits=32, width=512)


def test_exact_zeros_do_not_reach_the_helper_data():
    data = independent_embeddings(500, 4, 32, correlation=0.99)
    sparse = np.maximum(data.values, 0)
    plain = Scheme.fit(sparse[:800], data.labels[:800], key_bits=12, rotate=False, whiten=False)
    strangers = sparse[800:].reshape(-1, 4, 32)
    helpers = np.array([list(plain.enroll(own[:3])[1].helper) for own in strangers])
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
        fused.enroll({"face": enrolment["face"]})
    with pytest.raises(InputError, match="equally many rows"):
        fused.enroll(enrolment | {"voice": probe["voice"]})


def test_any_fused_trait_may_bring_the_groups(fitting):
    left, right = np.hsplit(fitting.values, 2)
    traits = {
        "left": left,
        "right": Templates(right, groups=fitting.labels // 2, labels=fitting.labels),
    }
    fused = Scheme.fit(traits, fitting.labels, key_bits=24)
    assert fused._parts.findings["n_persons"] == 75


def test_constant_features_do_not_count_towards_a_width(fitting):
    padded = np.hstack([fitting.values, np.zeros((600, 8))])
    with pytest.raises(InputError, match="48 features that vary"):
        Scheme.fit(padded, fitting.labels, key_bits=24, width=50)


def test_a_named_transform_is_fitted_with_the_schemes_seed(fitting):
    seeded = Scheme.fit(fitting, key_bits=24, transform="pca", random_state=5)
    assert transform_from_bytes(seeded._parts.traits[0].transform.data).random_state == 5


def test_a_scheme_keeps_its_transform_and_warns_of_optimism(fitting, people):
    unfitted = make_transform("pca", 40)
    with pytest.warns(UnbraidWarning, match="Since the transform was fitted"):
        scheme = Scheme.fit(fitting, key_bits=32, transform=unfitted)
    assert scheme.width == 40
    assert opens(Scheme.from_bytes(scheme.to_bytes()), people[0, :3], people[0, 3])
    with pytest.warns(UnbraidWarning, match="If the transform was fitted"):
        again = Scheme.fit(fitting, key_bits=32, transform=unfitted.fit(fitting))
    assert again.expected_frr == scheme.expected_frr


def test_a_white_looking_transform_does_not_widen_the_scheme():
    data = entangled_embeddings(200, 4, 96, sources=24)
    assert Scheme.fit(data, key_bits=16, transform=make_transform("pca", 90)).width <= 26


@pytest.mark.parametrize("transform", ["auto", None])
def test_python_takes_auto_and_no_seed(transform, people):
    data = independent_embeddings(70, 4, 48, correlation=0.97)
    fitted = Scheme.fit(data, key_bits=16, transform=transform, random_state=None)
    assert np.mean([opens(fitted, own[:3], own[3]) for own in people]) > 0.9


def test_named_columns_may_come_in_any_order(fitting, people):
    names = [f"f{number}" for number in range(48)]
    frame = pd.DataFrame(fitting.values, columns=names)
    fitted = Scheme.from_bytes(Scheme.fit(frame, fitting.labels, key_bits=32).to_bytes())
    own = pd.DataFrame(people[0], columns=names)
    assert opens(fitted, own[:3], own[sorted(names)][3:])
    with pytest.raises(InputError, match="Missing: 'f0'"):
        fitted.enroll(own.rename(columns={"f0": "other"}))


def test_two_probe_captures_carry_a_longer_key():
    data = independent_embeddings(200, 7, 32, correlation=0.8)
    one, two = (Scheme.fit(data, key_bits=None, probe_samples=count) for count in (1, 2))
    assert two.key_bits > 1.15 * one.key_bits
    with pytest.warns(UnbraidWarning, match="calibrated for 2 probe samples"):
        opens(two, data.values[:3], data.values[0])
