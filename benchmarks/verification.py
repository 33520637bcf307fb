"""The time of a warm verification at width 256 on one core, rotation included.

Usage: python benchmarks/verification.py

A rejection is the slowest case, since it decodes and checks every list. The yardstick is a QR
decomposition of the same width, the usual way to draw one rotation.
"""

import contextlib
import time

import numpy as np
from common import best_time, machine
from threadpoolctl import threadpool_limits

import unbraid
from unbraid.data.synthetic import independent_embeddings

WIDTH, PEOPLE = 256, 300


def milliseconds(scheme, records, probes, **options):
    times = []
    for record, probe in zip(records, probes, strict=True):
        start = time.perf_counter()
        with contextlib.suppress(unbraid.NoMatch):
            scheme.verify(record, probe, **options)
        times.append(1000 * (time.perf_counter() - start))
    return np.percentile(times, [50, 95])


if __name__ == "__main__":
    print(machine())
    fitting = independent_embeddings(600, 4, WIDTH)
    first, second = (
        independent_embeddings(PEOPLE, 2, WIDTH, random_state=1)
        .values.reshape(PEOPLE, 2, WIDTH)
        .transpose(1, 0, 2)
    )
    with threadpool_limits(1):
        yardstick = 1000 * best_time(lambda: np.linalg.qr(first[:WIDTH]), 20)
        print(f"QR of {WIDTH} × {WIDTH}: {yardstick:.2f} ms")
        for bits in (64, 192):
            scheme = unbraid.Scheme.fit(fitting, key_bits=bits, enroll_samples=1)
            assert scheme.width == WIDTH
            records = [scheme.enroll(sample, device_key=False)[1] for sample in first]
            for name, probes in (("genuine", second), ("impostor", np.roll(second, 1, axis=0))):
                median, slow = milliseconds(scheme, records, probes)
                print(
                    f"{bits} bits, {name}: median {median:.2f} ms ({median / yardstick:.2f} of a "
                    f"QR), 95th percentile {slow:.2f} ms"
                )
        record = scheme.enroll(first[0], passphrase="a second factor")[1]
        median = milliseconds(scheme, [record] * 5, [second[0]] * 5, passphrase="a second factor")[
            0
        ]
        print(f"with a passphrase: {median:.0f} ms")
