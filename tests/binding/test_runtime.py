import subprocess
import sys
from pathlib import Path

import pytest
from finger_schemes import CURRENT

FROZEN = Path(__file__).parents[1] / "frozen"
# Every installed package but these is made to look absent, as in the smallest install.
ALONE = """
import importlib.machinery, json, sys
allowed = {"unbraid", "numpy", "scipy", "numba", "llvmlite", "cryptography", "_cffi_backend", *%r}
class Absent(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        spec = super().find_spec(name, path, target)
        installed = spec and "site-packages" in str(spec.origin)
        return None if installed and name.partition(".")[0] not in allowed else spec
sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder)] = Absent
import numpy as np, unbraid
vectors = json.load(open("vectors.json"))
%s
assert scheme.verify(record, probe) == key
print([name for name in sys.modules if name.startswith(("unbraid.calibration",
"unbraid.security"))])
"""
FUSED = """
scheme, rows = unbraid.Scheme.load("fused.scheme"), np.array(vectors["enrolment"])
probe = {"left": rows[:, :12], "right": rows[:, 12:]}
key, record = scheme.enroll(probe, device_key=False)
"""
FINGERS = """
scheme, probe = unbraid.Scheme.load(sys.argv[1]), "4.png"
key, record = scheme.enroll(["1.png", "2.png", "3.png"], device_key=False)
"""


@pytest.mark.parametrize(
    ("folder", "more", "script"),
    [("keys-v2", [], FUSED), ("fingers-v2", ["PIL"], FINGERS)],
    ids=["embeddings", "fingers"],
)
def test_enrolling_and_verifying_need_four_libraries(folder, more, script, tmp_path):
    CURRENT.save(tmp_path / "scheme")
    command = [sys.executable, "-c", ALONE % (more, script), tmp_path / "scheme"]
    done = subprocess.run(command, cwd=FROZEN / folder, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
