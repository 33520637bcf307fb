"""The time of `unbraid verify` in a new process. With its code cached, the target is 0.8 s.

Usage: python benchmarks/startup.py [--small-install]

With --small-install it runs in a new virtual environment, made as docs/deploying.md says, and so
needs a package index. CPU time is given too, since a busy machine disturbs it less.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
from common import machine

ROOT = Path(__file__).parents[1]
FROZEN = ROOT / "tests" / "frozen"
REPEATS = 7
# No verification can start sooner than this.
REFERENCE = "import numba, scipy.ndimage"


def small_install(folder):
    """Its interpreter."""
    venv.create(folder, with_pip=True)
    install = [folder / "bin" / "pip", "install", "--quiet"]
    libraries = ["numpy", "scipy", "numba", "cryptography", "pillow", "typer"]
    subprocess.run([*install, "--no-deps", ROOT], check=True)
    subprocess.run([*install, *libraries], check=True)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"installed: {size / 1e6:.0f} MB")
    os.environ.pop("PYTHONPATH", None)
    return folder / "bin" / "python"


def seconds(command, cache):
    """On the clock, and of CPU."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    after = os.times()
    user = after.children_user - before.children_user
    return time.perf_counter() - start, user + after.children_system - before.children_system


def main(scratch):
    python = small_install(scratch / "env") if "--small-install" in sys.argv else sys.executable
    vectors = json.loads((FROZEN / "keys-v2" / "vectors.json").read_text())
    (record := scratch / "record").write_bytes(bytes.fromhex(vectors["cases"][0]["record"]))
    np.save(probe := scratch / "probe.npy", vectors["genuine"])
    finger = [FROZEN / "fingers-v2" / name for name in ("sensor.scheme", "owner.record", "4.png")]
    for name, files in (
        ("an embedding", [FROZEN / "keys-v2" / "default.scheme", record, probe]),
        ("a finger", finger),
    ):
        verify, cache = [python, "-m", "unbraid", "verify", *files], scratch / name
        first, first_cpu = seconds(verify, cache)
        # In turns, so that a change in the machine's load meets both.
        runs = [
            (*seconds(verify, cache), *seconds([python, "-c", REFERENCE], cache))
            for _ in range(REPEATS)
        ]
        later, cpu, _, reference = np.median(runs, axis=0)
        print(
            f"{name}: {first:.1f} s ({first_cpu:.1f} s of CPU) with no compiled cache, and "
            f"{later:.2f} s ({cpu:.2f} s) with one; {cpu / reference:.2f} × the {reference:.2f} s "
            f"of CPU of `{REFERENCE}`"
        )


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
