"""What `verify` leaves out to start sooner."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
from unbraid.cli.app import main
try:
    main(["verify", "sensor.scheme", "owner.record", "4.png"])
except SystemExit as end:
    assert not end.code
assert not {"cffi", "numpy.f2py.f2py2e", "numpy.testing.overrides"} & sys.modules.keys()

import numpy as np, scipy.linalg.cython_blas
np.testing.assert_allclose(scipy.linalg.inv([[2.0]]), 0.5)
"""


def test_what_verify_leaves_out_can_be_used_later():
    folder = Path(__file__).parents[1] / "frozen" / "fingers-v2"
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
