import io
import json
import os
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from screens import summary_of

import unbraid
from unbraid.calibration.testbed import make_testbed
from unbraid.data.synthetic import entangled_embeddings, independent_embeddings
from unbraid.report.page import page_of
from unbraid.security.attacks.no_sample import no_sample_trials
from unbraid.security.attacks.several_records import several_records
from unbraid.security.error_rates import rejections
from unbraid.security.experiment import EFFORTS, Experiment
from unbraid.security.leakage import leakage

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")


def quick(scheme, *data, **options):
    return unbraid.assess(scheme, *data, **{"effort": "quick", "key_lengths": [], **options})


def attack(result, name):
    return next(each for each in result.attacks if each.name == name)


@pytest.fixture(scope="module")
def data():
    return independent_embeddings(300, 6, 40)


@pytest.fixture(scope="module")
def strangers(data):
    return data.take(data.labels >= 200)


@pytest.fixture(scope="module")
def scheme(data):
    return unbraid.Scheme.fit(data.take(data.labels < 200), key_bits=52)


@pytest.fixture(scope="module")
def result(scheme, strangers):
    return quick(scheme, strangers, key_lengths=[8, 32, 900])


def test_the_page_fits_the_screen(result, capsys):
    assert "Next, " in summary_of(result, capsys)


def test_independent_features_protect_about_their_key_length(result):
    assert 46 < result.security_bits <= result.key_bits
    assert not any(each.successes for each in result.attacks)
    assert not result.leakage.fires
    assert not result.linkability.linkable
    assert result.tradeoff.joint_bits == pytest.approx(result.tradeoff.summed_bits, rel=0.1)
    assert result.gate_failures(40) == []
    assert "fewer than 2^53" in result.gate_failures(53)[0]


def test_false_rejections_are_those_of_enroll_and_verify(scheme):
    others, rejected = independent_embeddings(660, 6, 40, random_state=1), 0
    for own in others.values.reshape(660, 6, 40):
        for probe in own[3:]:
            try:
                scheme.verify(scheme.enroll(own[:3], device_key=False)[1], probe)
            except (unbraid.NoMatch, unbraid.BadCapture):
                rejected += 1
    testbed = make_testbed(scheme, others)
    frr = rejections(testbed.trials, testbed.codec, EFFORTS["standard"], 0, None, own=True).frr
    assert (frr.trials, frr.rate > 0.1) == (1980, True)
    assert rejected / 1980 == pytest.approx(frr.rate, abs=0.025)


def test_rates_by_key_length_make_a_frame(result):
    frame = result.to_frame()
    assert list(frame.index) == [8, 32, 52]
    assert frame.frr[32] < frame.frr[52] < frame.frr_high[52]
    assert frame.far[8] > frame.far[52] == 0
    assert result.warnings == ("40 coefficients cannot hold 900 bits.",)


def test_reports_call_the_headline_an_upper_bound(result):
    page = result.to_html()
    assert "upper bound on security" in page_of(result).verdict
    assert "no success in 60 attempts on 40 identities" in page
    assert "at least" not in page
    assert page.count("data:image/png") == 5
    assert result._repr_html_().startswith("<iframe")
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["key_bits"] == 52


def test_look_alikes_set_the_headline(scheme, strangers):
    values = strangers.values.copy()
    values[:6] = values[6:12] + 0.1 * values[:6]
    result = quick(scheme, values, strangers.labels)
    assert attack(result, "other_people").successes >= 6
    assert "other people's samples, and it opened records" in page_of(result).verdict
    assert not result.estimated
    # Twelve of the 100 × 594 attempts have a twin.
    assert result.security_bits == pytest.approx(np.log2(100 * 594 / 12), abs=1.2)


def test_dependent_features_leak_and_open_with_no_sample():
    data = entangled_embeddings(300, 4, 128, sources=12)
    scheme = unbraid.Scheme.fit(data, key_bits=32, whiten=False, hold_out=0.5)
    result = quick(scheme, data)
    assert result.leakage.fires
    assert max(each.successes for each in result.attacks if not each.uses_samples) > 10
    assert result.security_bits < 12
    assert "needs no sample" in page_of(result).verdict
    assert "The helper data leaks" in result.warnings[-1] + result.warnings[0]


def test_the_joint_estimate_shows_what_dependence_overcounts():
    data = entangled_embeddings(200, 4, 96, sources=24)
    curves = quick(unbraid.Scheme.fit(data, key_bits=16, hold_out=0.4), data).tradeoff
    assert curves.summed_bits / curves.joint_bits == pytest.approx(4, rel=0.25)
    assert (np.diff(curves.capacity) < 0.005).all()


@pytest.mark.parametrize(
    ("options", "statistic"), [({"rotate": False}, "phase"), ({"gamma": 0}, "reconstruction")]
)
def test_each_statistic_links_the_records_that_it_should(options, statistic):
    data = independent_embeddings(400, 4, 96)
    links = quick(unbraid.Scheme.fit(data, key_bits=32, hold_out=0.2, **options), data).linkability
    assert links.linkable
    assert {each.name: each.d_sys for each in links.statistics}[statistic] > 0.15
    assert links.shuffled < 0.05


def test_calibration_identities_are_left_out_in_any_order(scheme, data):
    result = quick(scheme, data.values[::-1].astype(np.float32), 7000 - data.labels[::-1])
    assert result.n_identities == 100
    assert result.warnings[0].startswith("Left out: 1,200 samples")


def test_a_large_set_is_sampled_and_the_report_says_so(scheme, strangers, monkeypatch):
    monkeypatch.setattr("unbraid.calibration.selection._MOST_ROWS", 300)
    assert quick(scheme, strangers).warnings[0].startswith("Assessment used 300 rows of 600")


def test_the_gate_fails_on_calibration_data_and_on_few_persons(scheme, data, strangers):
    assert "very data" in quick(scheme, data.take(data.labels < 40)).gate_failures(0)[0]
    few = quick(scheme, strangers, groups=strangers.labels // 5)
    assert few.gate_failures(0) == ["20 persons could be enrolled, and a gate needs 30."]


@pytest.mark.parametrize(
    "options", [{"effort": "x"}, {"key_lengths": 32}, {"key_lengths": [2]}, {"random_state": -1}]
)
def test_bad_options_are_refused(scheme, strangers, options):
    with pytest.raises(unbraid.InputError):
        quick(scheme, strangers, **options)


def test_a_cluster_gives_the_same_result_though_a_worker_is_killed(
    scheme, strangers, tmp_path, monkeypatch
):
    # Every kind of work still goes to the cluster, in fewer pieces.
    less = {"victims": 6, "no_sample_records": 6, "owners_of_several": 2, "record_counts": (2,)}
    monkeypatch.setitem(EFFORTS, "quick", replace(EFFORTS["quick"], **less))
    few = strangers.take(strangers.labels < 230)

    class KillOnce(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **_):
            self.started += "_run" in str(key) and finish == "executing"
            if self.started == 3:
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        client.register_plugin(KillOnce())
        address = cluster.scheduler_address
        found = quick(scheme, few, key_lengths=[8], scheduler=address)
    assert (tmp_path / "killed").exists()
    assert found.to_dict() == quick(scheme, few, key_lengths=[8]).to_dict()


def on_real_faces(real_data, effort, **options):
    faces = unbraid.load(real_data / "embeddings" / "faces_insightface.npz")
    known = faces.labels % 5 < 3
    scheme = unbraid.Scheme.fit(faces.take(known), key_bits=64, **options)
    testbed = make_testbed(scheme, faces.take(~known))
    return Experiment.prepare(testbed.codec, testbed.trials, effort, 0, None)


def test_real_faces_leak_past_the_safe_width(real_data):
    experiment = on_real_faces(real_data, EFFORTS["quick"], width=256)
    assert leakage(experiment, no_sample_trials(experiment)).fires


def test_one_record_of_a_real_face_leaks_nothing_but_ten_open_with_no_sample(real_data):
    effort = replace(EFFORTS["quick"], record_counts=(10,), owners_of_several=20)
    experiment = on_real_faces(real_data, effort)
    assert not leakage(experiment, no_sample_trials(experiment)).fires
    found = rejections(experiment.trials, experiment.codec, effort, 0, None, own=True)
    assert found.frr.rate < 0.13
    (held,) = several_records(experiment).holdings
    assert (held.people, held.opened_same >= 5) == (20, True)


def test_observed_and_extrapolated_costs_stand_apart(result):
    modelled = {each.name for each in result.attacks if each.extrapolated}
    assert modelled == {"large_gallery", "known_covariance"}
    assert result.observed_bits is None
    assert result.showable_bits == pytest.approx(np.log2(100 * 594))
    assert result.security_bits == min(a.estimated_bits or 99 for a in result.attacks)
    assert "Extrapolated, not observed" in result.to_html()


def test_a_crowded_identity_counts_once(result, scheme, strangers):
    frames = strangers.values[0] + 0.01 * np.random.default_rng(0).standard_normal((10_000, 40))
    labels = np.concatenate([strangers.labels, np.full(10_000, strangers.labels[0])])
    crowded = quick(scheme, np.vstack([strangers.values, frames]), labels)
    assert crowded.error_rates[0].frr.trials <= 300
    assert result.frr / 2 < crowded.frr
    assert crowded.showable_bits == pytest.approx(result.showable_bits, abs=0.2)


def test_sessions_give_two_rates(scheme, strangers):
    later = np.tile([0, 0, 0, 0, 1, 1], 100)
    drift = 0.5 * np.random.default_rng(0).standard_normal((100, 40)).repeat(6, axis=0)
    values = strangers.values + later[:, None] * drift
    found = quick(scheme, values, strangers.labels, sessions=later)
    (rates,) = found.error_rates
    assert (rates.within_session_frr.trials, rates.frr.trials) == (100, 200)
    assert rates.frr.rate > rates.within_session_frr.rate + 0.3
    assert "FRR across sessions" in found.to_html()


def test_baselines_have_longer_keys_that_protect_less():
    data = entangled_embeddings(260, 5, 96, sources=32)
    found = quick(unbraid.Scheme.fit(data, key_bits=None, hold_out=0.4), data, baselines=True)
    plain, signs, ours = found.baselines
    assert max(plain.frr, signs.frr) <= found.frr
    assert plain.key_bits > ours.key_bits
    assert plain.security_bits < ours.security_bits
    assert 0 < signs.key_bits < plain.key_bits
    table = pd.read_csv(io.StringIO(found.to_csv("baselines")))
    assert table.key_bits.tolist() == [
        plain.key_bits,
        signs.key_bits,
        ours.key_bits,
    ]
    assert "Fuzzy commitment" in found.to_latex()
    assert "(U+" not in found.to_latex()
