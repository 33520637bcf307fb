"""`unbraid audit` on large synthetic files: time, memory beyond the file, and report size.

Memory is the command's peak anonymous memory, read from Linux's /proc; the mapped file is not in
it. Name cases to run only those: python benchmarks/scale.py wide
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import machine

from unbraid.data.synthetic import entangled_embeddings

SAMPLES = 5
CASES = {
    "tenth": (10_000, 512, None),
    "long": (100_000, 512, None),
    "tight": (100_000, 512, "600MB"),
    "wide": (2_000, 4096, None),
}


def anonymous_megabytes(process):
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def run_case(folder, rows, features, memory):
    data = entangled_embeddings(rows // SAMPLES, SAMPLES, features, sources=features // 2)
    np.save(folder / "values.npy", data.values.astype(np.float32))
    np.save(folder / "labels.npy", data.labels)
    del data
    command = [sys.executable, "-m", "unbraid", "audit", "values.npy", "--labels", "labels.npy"]
    command += ["--json", "report.json", "--html", "report.html"]
    command += ["--memory", memory] if memory else []
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_megabytes(process))
            time.sleep(0.01)
    seconds = time.perf_counter() - start
    sampled = json.loads((folder / "report.json").read_text())["recognition"]["sampled"]
    print(
        f"{rows:,} × {features:,}, budget {memory or 'default'}: {seconds:.1f} s, {peak:,.0f} MB, "
        f"HTML {(folder / 'report.html').stat().st_size / 1e6:.2f} MB, pairs sampled: {sampled}",
        flush=True,
    )


if __name__ == "__main__":
    print(machine())
    for name in sys.argv[1:] or CASES:
        with TemporaryDirectory() as scratch:
            run_case(Path(scratch), *CASES[name])
