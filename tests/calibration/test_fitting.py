import numpy as np
import pytest

from unbraid import BadCapture, InputError, NoMatch, Scheme, UnbraidWarning, make_transform
from unbraid.data.synthetic import entangled_embeddings, independent_embeddings
from unbraid.data.templates import Templates
from unbraid.transforms.storage import transform_from_bytes

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")


def opens(scheme, enrolment, probe):
    try:
        key, record = scheme.enroll(enrolment, device_key=False)
        assert scheme.verify(record, probe) == key
    except (BadCapture, NoMatch):
        return False
    return True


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


def test_a_width_at_which_faces_cannot_enrol_is_refused_for_that(real_data):
    with np.load(real_data / "embeddings" / "faces_insightface.npz") as stored:
        values, labels = stored["embeddings"], stored["labels"]
    with pytest.raises(InputError, match="enrolments failed"):
        Scheme.fit(values[labels % 5 < 3], labels[labels % 5 < 3], key_bits=32, width=512)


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
    assert transform_from_bytes(seeded._parts.front.traits[0].transform.data).random_state == 5


def test_a_scheme_keeps_its_transform(fitting, people):
    unfitted = make_transform("pca", 40)
    scheme = Scheme.fit(fitting, key_bits=32, transform=unfitted)
    assert scheme.width == 40
    assert opens(Scheme.from_bytes(scheme.to_bytes()), people[0, :3], people[0, 3])
    with pytest.warns(UnbraidWarning, match="If the transform was fitted"):
        again = Scheme.fit(fitting, key_bits=32, transform=unfitted.fit(fitting))
    assert np.array_equal(again._parts.front.model.projection, scheme._parts.front.model.projection)


@pytest.mark.parametrize("method", ["pca", "linear"])
def test_a_transform_fitted_on_the_calibrations_rows_makes_none_of_them_foreign(method):
    # Few identities for so many features, as with a face network.
    data = entangled_embeddings(100, 6, 160, sources=160, correlation=0.97)
    rows = data.values.reshape(100, 6, 160)
    known = Templates(data.values[:480], data.labels[:480])
    scheme = Scheme.fit(known, key_bits=24, transform=make_transform(method, 120).fit(known))
    assert scheme.expected_frr[24] < 0.1
    assert sum(opens(scheme, own[:3], own[3]) for own in rows[80:]) >= 17


def test_a_white_looking_transform_does_not_widen_the_scheme():
    data = entangled_embeddings(200, 4, 96, sources=24)
    assert Scheme.fit(data, key_bits=16, transform=make_transform("pca", 90)).width <= 26


@pytest.mark.parametrize("transform", ["auto", None])
def test_python_takes_auto_and_no_seed(transform, people):
    data = independent_embeddings(70, 4, 48, correlation=0.97)
    fitted = Scheme.fit(data, key_bits=16, transform=transform, random_state=None)
    assert np.mean([opens(fitted, own[:3], own[3]) for own in people]) > 0.9


def test_two_probe_captures_carry_a_longer_key():
    data = independent_embeddings(200, 7, 32, correlation=0.8)
    one, two = (Scheme.fit(data, key_bits=None, probe_samples=count) for count in (1, 2))
    assert two.key_bits > 1.15 * one.key_bits
    with pytest.warns(UnbraidWarning, match="calibrated for 2 probe samples"):
        opens(two, data.values[:3], data.values[0])


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_calibration_refuses_one_row_repeated(fitting, noise):
    rows = fitting.values[::4].repeat(4, axis=0)
    rows = rows + noise * np.random.default_rng(0).standard_normal(rows.shape)
    with pytest.raises(InputError, match="all but repeat another"):
        Scheme.fit(rows, fitting.labels, key_bits=None)


def test_with_few_persons_calibration_is_steady_and_does_not_reassure():
    data = independent_embeddings(32, 15, 64, correlation=0.9)
    schemes = [Scheme.fit(data, key_bits=None, random_state=seed) for seed in range(3)]
    lengths = [scheme.key_bits for scheme in schemes]
    assert max(lengths) <= 1.3 * min(lengths)
    findings = schemes[0]._parts.findings
    assert not findings["rehearsal_conclusive"]
    assert any("no rehearsal can show" in warning for warning in findings["warnings"])
