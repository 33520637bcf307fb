"""The smallest install that verifies, and the cold start of `unbraid verify` in it.

Usage: python benchmarks/startup.py

It makes a virtual environment as docs/deploying.md says, so it needs a package index.
"""

import json
import os
import subprocess
import tempfile
import venv
from functools import partial
from pathlib import Path

import numpy as np
from common import best_time, machine

ROOT = Path(__file__).parents[1]
FROZEN = ROOT / "tests" / "frozen"


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main(scratch):
    venv.create(scratch / "env", with_pip=True)

    def run(program, *arguments, cache="none"):
        command = [scratch / "env" / "bin" / program, *arguments]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(scratch / cache), "PYTHONPATH": ""}
        subprocess.run(command, check=True, capture_output=True, env=environment, cwd=scratch)

    run("pip", "install", "--no-deps", ROOT)
    run("pip", "install", "numpy", "scipy", "numba", "cryptography", "pillow", "typer")
    print(f"installed: {megabytes(scratch / 'env'):.0f} MB")
    vectors = json.loads((FROZEN / "keys-v2" / "vectors.json").read_text())
    (scratch / "record").write_bytes(bytes.fromhex(vectors["cases"][0]["record"]))
    np.save(scratch / "probe.npy", vectors["genuine"])
    fingers = [FROZEN / "fingers-v2" / name for name in ("sensor.scheme", "owner.record", "4.png")]
    peer = best_time(lambda: run("python", "-c", "import numba, scipy.special"))
    for name, files in (
        ("an embedding", [FROZEN / "keys-v2" / "default.scheme", "record", "probe.npy"]),
        ("a finger", fingers),
    ):
        first, later = (
            best_time(partial(run, "unbraid", "verify", *files, cache=name), count)
            for count in (1, 3)
        )
        print(
            f"{name}: {first:.1f} s with no compiled cache, {later:.2f} s with one; "
            f"{first / peer:.0f} and {later / peer:.1f} × importing Numba and SciPy"
        )


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
