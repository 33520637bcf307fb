"""What the benchmarks share: the real data, its standard split, and timing."""

import os
import platform
import time
from pathlib import Path

import numpy as np

import unbraid

DATA = Path(os.environ.get("UNBRAID_DATA", Path(__file__).parents[2] / "shared" / "data"))
REAL_SETS = ("faces_facenet", "faces_insightface", "voices_librispeech")


def standard_split(name, shift=0):
    """(X, labels) for fitting, then for measuring. Shifts 1 to 4 give the other four splits."""
    with np.load(DATA / "embeddings" / f"{name}.npz") as stored:
        values, labels = stored["embeddings"], stored["labels"]
    fitting = (labels + shift) % 5 < 3
    return (values[fitting], labels[fitting]), (values[~fitting], labels[~fitting])


def opens(scheme, key, record, probe):
    try:
        found = scheme.verify(record, probe)
    except (unbraid.NoMatch, unbraid.BadCapture):
        return False
    assert found == key
    return True


def best_time(work, repeats=3):
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def machine():
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
