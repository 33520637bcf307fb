"""Ctrl-C and a full disk leave every file as it was."""

import errno
import os
import signal

import numpy as np
import pytest

import unbraid
from unbraid.data.synthetic import independent_embeddings

COMMANDS = [
    "decorrelate in.npz --method pca --no-check -o old.csv",
    "transform in.npz -t t -o old.csv",
    "transform in.npz -t t -o new.npz",
    "compare in.npz --methods pca --clique-seconds 0 --csv old.csv",
]


def fill_disk(descriptor):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def press_ctrl_c(descriptor):
    signal.default_int_handler(signal.SIGINT, None)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("accident", "status"), [(fill_disk, 2), (press_ctrl_c, 130)])
def test_an_accident_while_writing(cli, tmp_path, monkeypatch, command, accident, status):
    monkeypatch.chdir(tmp_path)
    data = independent_embeddings(12, 3, 3)
    np.savez("in.npz", embeddings=data.values, labels=data.labels)
    unbraid.make_transform("pca").fit(data).save("t")
    (tmp_path / "old.csv").write_text("precious")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", accident)
    outcome = cli(*command.split(), "--force")
    assert outcome.status == status
    assert ("No space left" in outcome.err) == (accident is fill_disk)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
