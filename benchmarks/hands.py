"""The time to verify one picture of a finger or a palm, warm and on one core, at 128 bits.

Usage: python benchmarks/hands.py [fingers] [palms]

The targets are 0.06 s to accept and 0.12 s to reject. Times are of the CPU, from the picture's file
to the key. The yardstick is a QR decomposition of 1,024 × 1,024, taken between the verifications.
The time does not depend on how many calibrated the scheme, so few do.
"""

import multiprocessing
import re
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import DATA, machine, opens
from PIL import Image
from threadpoolctl import threadpool_limits

import unbraid

CALIBRATING, VERIFYING = 40, 30


def fingers(folder):
    """The extractor, and five synthetic raw frames of 320 × 240 for each finger."""
    from unbraid.imaging.fingers.simulator import SimulatedSensor

    sensor, hands = SimulatedSensor(), []
    for number in range(CALIBRATING + VERIFYING):
        hands.append([folder / f"{number}_{capture}.bmp" for capture in range(5)])
        for path, frame in zip(hands[-1], sensor.captures(number, 5), strict=True):
            Image.fromarray(frame).save(path)
    return "finger-vein", hands


def palms(_):
    """The extractor, and three captures of one day and two of another for each palm."""
    pattern = "{person}/{palm}/{session}_{sample}.png"
    images = unbraid.load_images(DATA / "images" / "palms_two_days", pattern=pattern)
    return "palm", images.files.reshape(-1, 7)[: CALIBRATING + VERIFYING, 1:6].tolist()


def calibrated(extractor, hands):
    pictures = [picture for own in hands for picture in own]
    labels = [number for number, own in enumerate(hands) for _ in own]
    options = {"key_bits": 128, "width": 1024, "allow_weak": True}
    return unbraid.Scheme.fit(pictures, labels, extractor=extractor, **options)


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def measure(stored, hands):
    """Each record meets its owner and a stranger. This runs in a process of its own."""
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    threadpool_limits(1)
    scheme = unbraid.Scheme.from_bytes(stored)
    times, yardsticks = {True: [], False: []}, []
    square = np.random.default_rng(0).standard_normal((1024, 1024))
    for number, own in enumerate(hands):
        try:
            key, record = scheme.enroll(own[:3], device_key=False)
        except unbraid.BadCapture:
            continue
        for probe in (own[3], hands[number - 1][3]):
            opened, seconds = timed(opens, scheme, key, record, probe)
            times[opened].append(seconds)
        if number % 5 == 4:
            yardsticks.append(timed(np.linalg.qr, square)[1])
    yardstick = np.median(yardsticks)
    for name, opened in (("accept", True), ("reject", False)):
        # The first of each kind may compile.
        median, slow = np.percentile(times[opened][1:], [50, 90])
        print(f"  {name}: median {median:.3f} s ({median / yardstick:.2f} QR), 90% {slow:.3f} s")
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
    print(f"  QR: {yardstick:.3f} s; peak memory {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    print(machine())
    parts = {part.__name__: part for part in (fingers, palms)}
    for name in sys.argv[1:] or parts:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            extractor, hands = parts[name](Path(scratch))
            stored = calibrated(extractor, hands[:CALIBRATING]).to_bytes()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(measure, stored, hands[CALIBRATING:]).result()
