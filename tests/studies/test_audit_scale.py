"""However the audit's work is cut up and wherever it runs, the result is the same."""

import os
import signal
import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster, WorkerPlugin

import unbraid
from unbraid.data.synthetic import entangled_embeddings
from unbraid.independence.hsic import budget, tiles
from unbraid.independence.hsic.devices import open_device
from unbraid.independence.hsic.pairwise import pairwise_hsic
from unbraid.report.page import page_of

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")

NULLS = [{"null": "grouped"}, {"null": "gamma"}, {"null": "permutation", "permutations": 39}]


def assert_same(found, expected):
    assert np.array_equal(found.adjacency, expected.adjacency)
    np.testing.assert_allclose(found.statistic, expected.statistic, rtol=1e-4)
    np.testing.assert_allclose(found.p_values, expected.p_values, atol=1e-4)


@pytest.mark.parametrize("options", NULLS)
def test_small_tiles_streamed_from_a_file_give_the_same_result(options, tmp_path, monkeypatch):
    data = entangled_embeddings(200, 3, 14, sources=40)
    expected = pairwise_hsic(data.values, data.labels, **options)
    np.save(tmp_path / "values.npy", data.values)
    monkeypatch.setattr(budget.Budget, "for_factors", 0)
    monkeypatch.setattr(budget.Budget, "for_thread", 16 * 70**2)
    mapped = np.load(tmp_path / "values.npy", mmap_mode="r")
    found = pairwise_hsic(mapped, data.labels, **options)
    assert np.array_equal(found.adjacency, expected.adjacency)
    np.testing.assert_allclose(found.statistic, expected.statistic, rtol=2e-3)


def test_allocations_keep_to_the_budget():
    data = entangled_embeddings(5000, 4, 60, sources=50)
    unbraid.audit(data.take(np.arange(100)), clique_seconds=0)
    tracemalloc.start()
    result = unbraid.audit(data, memory="340MB", clique_seconds=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 340e6 - budget._LIBRARIES
    assert result.recognition.sampled
    assert "a random sample of" in page_of(result).sections[2].text


@pytest.mark.parametrize("options", NULLS)
def test_pytorch_gives_the_same_result(options, monkeypatch):
    monkeypatch.setattr(tiles, "_FREE_OPERATIONS", 0)
    data = entangled_embeddings(100, 3, 30, sources=40)
    assert_same(
        pairwise_hsic(data.values, data.labels, device="torch:cpu", **options),
        pairwise_hsic(data.values, data.labels, **options),
    )


def test_tf32_is_off_during_the_audit_and_back_afterwards(request):
    switch = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, switch, "fp32_precision", switch.fp32_precision))
    switch.fp32_precision = "tf32"
    with open_device("torch:cpu"):
        assert switch.fp32_precision == "ieee"
    assert switch.fp32_precision == "tf32"


def test_a_missing_gpu_is_named():
    with pytest.raises(ValueError, match="no GPU cuda:99"):
        unbraid.audit(np.eye(8), device="cuda:99")


def test_cluster_gives_the_same_result_though_a_worker_is_killed(tmp_path):
    class KillOnce(WorkerPlugin):
        """Kills the first worker that has finished one tile and starts another."""

        finished = False

        def transition(self, key, start, finish, **_):
            if "_run" in str(key) and finish == "executing" and self.finished:
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)
            self.finished |= "_run" in str(key) and finish == "memory"

    data = entangled_embeddings(100, 3, 300, sources=300)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        client.register_plugin(KillOnce())
        found = unbraid.audit(data, clique_seconds=0, scheduler=cluster.scheduler_address)
    assert (tmp_path / "killed").exists()
    assert_same(found, unbraid.audit(data, clique_seconds=0))
