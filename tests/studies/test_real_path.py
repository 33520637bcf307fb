"""The figures of `calibrate` and `assess` against `enroll` and `verify` themselves."""

import inspect
import json
from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
import pytest
from finger_schemes import CURRENT
from PIL import Image
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import unbraid
from unbraid import BadCapture, InputError, NoMatch, Scheme
from unbraid.calibration.driver import _label_note
from unbraid.calibration.lengths import most_bits
from unbraid.calibration.settings import Settings
from unbraid.calibration.strangers import ClosePair
from unbraid.calibration.testbed import make_testbed
from unbraid.data.synthetic import independent_embeddings
from unbraid.imaging.fingers.simulator import SimulatedSensor
from unbraid.report.page import page_of
from unbraid.security.error_rates import false_accepts
from unbraid.security.experiment import EFFORTS, Experiment
from unbraid.studies.calibration import CalibrationFailed, calibration

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
SENSOR = SimulatedSensor((120, 160), roll=15)


def opens(scheme, record, probe):
    try:
        return bool(scheme.verify(record, probe))
    except (NoMatch, BadCapture):
        return False


def record_of(scheme, captures):
    try:
        return scheme.enroll(captures, device_key=False)[1]
    except BadCapture:
        return None


def real_frr(scheme, people):
    records = [record_of(scheme, own[:3]) for own in people]
    pairs = [(record, x) for record, own in zip(records, people, strict=True) for x in own[3:]]
    return 1 - np.mean([record is not None and opens(scheme, record, x) for record, x in pairs])


def quick(scheme, people, **options):
    labels = np.repeat(np.arange(len(people)), len(people[0]))
    samples = np.concatenate(people)
    return unbraid.assess(scheme, samples, labels, effort="quick", key_lengths=[], **options)


def test_samples_that_cannot_enrol_fail_the_gate(scheme, people):
    assert not any(record_of(scheme, 3 * own[:3]) for own in people)
    result = quick(scheme, 3 * people)
    assert (result.frr, result.failure_to_enrol.rate, result.n_enrolled_persons) == (1, 1, 0)
    assert (result.security_bits, result.far) == (None, None)
    assert len(result.gate_failures(0)) == 2
    assert "40 of 40 enrolments failed" in result.warnings[0]
    assert "Too few could enrol" in result.to_html()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["attacks"] == []


def test_some_refusals_count_in_the_frr_and_not_in_the_fnmr(scheme, people):
    mixed = np.concatenate([3 * people[:10], people[10:]])
    result = quick(scheme, mixed)
    assert result.failure_to_enrol.rate == 0.25
    assert result.frr == pytest.approx(real_frr(scheme, mixed), abs=0.03)
    assert result.error_rates[0].fnmr.rate == pytest.approx((result.frr - 0.25) / 0.75)


def test_a_probe_that_shows_nothing_is_a_failure_to_acquire():
    fingers = np.array([list(SENSOR.captures(number, 4)) for number in range(400, 404)])
    fingers[0, 3] = fingers[1, 0] = 0
    testbed = make_testbed(CURRENT, np.concatenate(fingers), np.arange(16) // 4)
    assert list(testbed.trials.refusals) == [4]
    assert np.flatnonzero(~testbed.trials.acquired).tolist() == [3, 4]
    assert "2 of 16 images could not be used" in " ".join(testbed.notes)


@pytest.mark.parametrize("alike", [0, 3, 12, 22])
def test_the_far_is_that_of_brute_force(scheme, people, alike):
    planted = people[:24, :4].copy()
    nearness = np.linspace(0.1, 0.5, alike)[:, None, None]
    planted[:alike] = np.sqrt(1 - nearness**2) * people[30, :4] + nearness * planted[:alike]
    records = [record_of(scheme, own[:3]) for own in planted]
    accepted = [
        opens(scheme, record, probe)
        for number, record in enumerate(records)
        for probe in np.concatenate(np.delete(planted, number, axis=0))
    ]
    testbed = make_testbed(scheme, np.concatenate(planted), np.arange(96) // 4)
    # As few as a finger scheme runs.
    effort = replace(EFFORTS["quick"], impostor_pairs=10)
    experiment = Experiment.prepare(testbed.codec, testbed.trials, effort, 0, None)
    found = false_accepts(experiment, testbed.codec)
    assert found.pairs_run < len(accepted) / 20
    assert found.far.interval[0] <= np.mean(accepted) <= found.far.interval[1]
    assert found.far.rate == pytest.approx(np.mean(accepted), rel=0.3)


def test_the_far_of_fingers_counts_look_alikes_past_those_that_are_run():
    # Five of six identities are one finger, so two thirds of the strangers' probes open.
    frames = [*SENSOR.captures(410, 20), *SENSOR.captures(411, 4)]
    testbed = make_testbed(CURRENT, frames, np.arange(24) // 4)
    experiment = Experiment.prepare(testbed.codec, testbed.trials, EFFORTS["quick"], 0, None)
    assert false_accepts(experiment, testbed.codec).far.rate == pytest.approx(2 / 3, abs=0.15)


def test_no_probe_opens_a_key_that_calibration_calls_hopeless():
    data = independent_embeddings(200, 6, 40, correlation=0.8)
    testbed = make_testbed(Scheme.fit(data, key_bits=16, hold_out=0.5), data)
    trials, hopeless = testbed.trials, 0
    records, rows = trials.genuine_pairs(300, np.random.default_rng(0))
    reach = most_bits(trials.correlations(records, rows), trials.width)
    for bits in (48, 56, 64):
        beyond = reach < bits
        hopeless += beyond.sum()
        assert not trials.opened(
            testbed.redesign(bits), records[beyond], rows[beyond], [0], ""
        ).any()
    assert hopeless > 200


def test_the_promised_frr_covers_unseen_people_on_another_day():
    rng, later = np.random.default_rng(0), np.array([0, 0, 0, 1, 1])
    people = independent_embeddings(330, 5, 40, correlation=0.95).values.reshape(330, 5, 40)
    people = people + 0.4 * later[:, None] * rng.standard_normal((330, 1, 40))
    # One enrolment in ten holds a stranger's capture, and is refused.
    people[::10, 1] = rng.standard_normal((33, 40))
    found = calibration(
        np.concatenate(people[:130]), np.arange(650) // 5, sessions=np.tile(later, 130), key_bits=24
    )
    figures = found.to_dict()
    assert figures["failure_to_enrol"] == pytest.approx(0.1, abs=0.03)
    low, high = figures["frr_interval"]
    assert 0.03 < low < real_frr(found.scheme, people[130:]) < high < low + 0.25


def test_a_transform_is_measured_on_people_that_it_was_not_fitted_on():
    # With three samples a feature, discriminant analysis learns its own people by heart.
    people = independent_embeddings(260, 4, 80, correlation=0.6).values.reshape(260, 4, 80)
    found = calibration(
        np.concatenate(people[:60]),
        np.arange(240) // 4,
        transform=LinearDiscriminantAnalysis(n_components=30),
        key_bits=8,
        allow_weak=True,
    )
    low, high = found.to_dict()["frr_interval"]
    assert low < real_frr(found.scheme, people[60:]) < high
    assert not any("optimistic" in warning for warning in found.warnings)


@pytest.fixture(scope="module")
def named(fitting):
    return np.array([f"person-{label}" for label in fitting.labels])


def test_one_pair_alone_is_named_as_a_wrong_label(fitting, named):
    values = fitting.values.copy()
    values[4:8] = values[:4] + 0.2 * values[4:8]
    found = calibration(values, named, key_bits=44)
    closest, *others = found.to_dict()["closest_strangers"]
    assert {closest["identity"], closest["stranger"]} == {"person-0", "person-1"}
    assert others[0]["correlation"] < 0.7 < closest["correlation"]
    assert any("wrong label" in each and "person-1" in each for each in found.warnings)
    assert found.to_dict()["protected_bits"] > 30
    assert "44-bit key protects an estimated" in page_of(found).verdict
    assert b"person-" not in found.scheme.to_bytes()


def test_a_key_that_strangers_open_is_refused_unless_allowed(fitting, named):
    values = fitting.values.copy()
    # Most people have a twin.
    values[:240] = 0.98 * values[240:480] + 0.2 * values[:240]
    with pytest.raises(CalibrationFailed, match=r"would protect only.*allow_weak") as caught:
        Scheme.fit(values, named, key_bits=44)
    assert "person-" in caught.value.result.to_html()
    assert Scheme.fit(values, named, key_bits=44, allow_weak=True).key_bits == 44


def test_a_failed_calibration_writes_its_report_and_names_the_cause(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for person in range(12):
        (tmp_path / f"veins/{person}").mkdir(parents=True)
        for number, frame in enumerate(SENSOR.captures(person, 4)):
            empty = SENSOR.empty(np.random.default_rng([person, number]))
            Image.fromarray(empty if number == 0 else frame).save(f"veins/{person}/{number}.png")
    options = "--extractor finger-vein --key-bits 64 -o s --html r.html --json r.json"
    done = cli("calibrate", "veins", *options.split())
    assert (done.status, (tmp_path / "s").exists()) == (2, False)
    for text in (done.err, (tmp_path / "r.html").read_text(), (tmp_path / "r.json").read_text()):
        assert "No finger was found" in text
    cause = json.loads((tmp_path / "r.json").read_text())["message"]
    assert " ".join((done.out + done.err).split()).count(cause) == 1


def test_assessment_writes_scores_and_one_table_a_file(scheme, people, cli, tmp_path):
    scheme.save(tmp_path / "s")
    values, labels = np.concatenate(people), np.arange(200) // 5
    np.savez(tmp_path / "d.npz", embeddings=values, labels=labels, sessions=np.arange(200) % 5 // 4)
    options = ["--effort", "quick", "--key-lengths", 32, "--figures", tmp_path / "f"]
    options += ["--csv", tmp_path / "t", "--scores", tmp_path / "scores"]
    assert cli("assess", tmp_path / "s", tmp_path / "d.npz", *options).status == 0

    tables = {path.stem for path in (tmp_path / "t").iterdir()}
    assert tables == {"scheme", "error_rates", "attacks", "several_records"}
    rates = np.genfromtxt(tmp_path / "t" / "error_rates.csv", delimiter=",", names=True)
    assert rates["key_bits"].tolist() == [32, 44]
    assert (rates["security_bits_low"] <= rates["security_bits"]).all()
    assert (rates["security_bits"] <= rates["key_bits"]).all()
    assert np.isfinite(rates["frr_within_session"]).all()
    for name, genuine, impostors in [("all_pairs", 80, 7800), ("across_sessions", 40, 1560)]:
        mated, scores = np.loadtxt(tmp_path / "scores" / f"{name}.txt").T
        assert ((mated == 1).sum(), (mated == -1).sum()) == (genuine, impostors)
        assert scores[mated == 1].mean() > 0.9 > 0.05 > abs(scores[mated == -1].mean())
    figures = {path.name for path in (tmp_path / "f").iterdir()}
    assert {"assessment-frr-protected-bits.pdf", "assessment-linkability.pdf"} <= figures
    assert cli("assess", tmp_path / "s", tmp_path / "d.npz", *options).status == 2


def test_fit_shows_every_option_as_a_typed_keyword():
    shown = inspect.signature(Scheme.fit).parameters
    for each in fields(Settings):
        assert shown[each.name].annotation == each.type
        assert each.name == "key_bits" or shown[each.name].default == each.default
    with pytest.raises(InputError, match="gamma"):
        Scheme.fit([[0.0]], key_bits=8, gamma=2)


class Cells:
    """Reads back the 16 features that `drawn` has drawn."""

    name = "cells"

    def embed(self, pictures):
        return np.array([picture[::8, ::8].ravel() for picture in pictures], float)


def drawn(identities, seed):
    values = independent_embeddings(identities, 3, 16, correlation=0.98, random_state=seed).values
    cells = (128 + 25 * values).clip(0, 255).reshape(-1, 4, 4)
    return np.kron(cells, np.ones((8, 8))).astype(np.uint8), np.arange(3 * identities) // 3


@pytest.fixture(scope="module")
def with_blank_people():
    pictures, labels = drawn(60, seed=0)
    pictures[:9] = 0
    options = {"key_bits": 12, "enroll_samples": 1, "allow_weak": True}
    return calibration(pictures, labels, extractor=Cells(), **options).scheme, pictures, labels


def test_people_whom_calibration_could_not_read_do_not_pass_for_new(with_blank_people):
    testbed = make_testbed(*with_blank_people)
    assert testbed.on_calibration_data
    assert (len(testbed.trials.applicants), len(testbed.trials.refusals)) == (60, 3)


def test_an_assessment_with_no_usable_probe_is_still_reported(with_blank_people):
    pictures, _ = drawn(4, seed=1)
    pictures[np.arange(12) % 3 > 0] = 0
    result = quick(with_blank_people[0], pictures.reshape(4, 3, 32, 32), baselines=True)
    assert (result.frr, result.failure_to_acquire.rate, result.failure_to_enrol.rate) == (1, 1, 0)
    assert "could not be used" in result.to_html()
    for attack in result.attacks:
        costs = [12, attack.bits or 0, attack.estimated_bits or 0]
        assert attack.interval is None or attack.interval[1] <= max(costs)


@pytest.mark.parametrize(
    ("cosines", "is_named"),
    [([0.6, 0.3], True), ([0.9, 0.6], True), ([0.6, 0.6], False), ([0.3, 0.3], False)],
)
def test_the_one_pair_that_would_open_is_named(cosines, is_named):
    closest = [ClosePair(f"person-{n}", "other", "row 1", x) for n, x in enumerate(cosines)]
    note = _label_note(closest, SimpleNamespace(edge=0.5), SimpleNamespace(correlations=[0.8]))
    assert ("person-0" in note) == is_named


def test_embed_leaves_out_a_blank_image_and_names_it(cli, tmp_path):
    (folder := tmp_path / "images" / "alice").mkdir(parents=True)
    for name, frame in zip("abc", SENSOR.captures(0, 3), strict=True):
        Image.fromarray(frame * (name != "b")).save(folder / f"{name}.png")
    done = cli("embed", folder, "--extractor", "finger-vein", "-o", tmp_path / "e.npz")
    assert "1 image left out: b.png. The image is black" in " ".join((done.out + done.err).split())
    assert np.load(tmp_path / "e.npz")["files"].tolist() == ["a.png", "c.png"]
