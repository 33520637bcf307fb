"""Time `unbraid reproduce --preset fast` on synthetic veins of SDUMLA-HMT's size and layout.

Usage: python benchmarks/reproduce.py FOLDER

The images take 880 MB in FOLDER/veins, and drawing them is not timed. A second run on the same
FOLDER times a rerun over the kept stages.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from common import machine

from unbraid.imaging.fingers.synthetic import write_veins

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    images = folder / "veins"
    if not images.exists():
        write_veins(images)
    command = ["reproduce", images, "--output", folder / "out", "--json", folder / "report.json"]
    start = time.monotonic()
    subprocess.run([sys.executable, "-m", "unbraid", *command], check=True)
    spent = os.times()
    cpu = spent.children_user + spent.children_system
    print(f"{machine()}: {(time.monotonic() - start) / 60:.1f} min, {cpu / 60:.1f} min of CPU")
