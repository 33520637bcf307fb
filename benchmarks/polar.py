"""The list decoder with a CRC, against AFF3CT's published curves for BPSK on a Gaussian channel.

Usage: python benchmarks/polar.py

N = 2048, with 1024 payload bits and a 32-bit CRC; Eb/N0 counts payload bits only. The code is
built as a scheme's is, by simulating the channel.
"""

import csv
import zlib

import numpy as np
from common import DATA

from unbraid.coding.construction import position_entropies
from unbraid.coding.polar import PolarCode

LENGTH, PAYLOAD, CRC_BITS = 2048, 1024, 32
TARGET, ERRORS = 1e-2, 100


def likelihood_ratios(sent, decibels, rng):
    variance = LENGTH / (2 * PAYLOAD * 10 ** (decibels / 10))
    received = 1 - 2.0 * sent + np.sqrt(variance) * rng.standard_normal(sent.shape)
    return np.exp(-2 * received / variance)


def code_for(decibels, rng):
    entropies = position_entropies(likelihood_ratios(np.zeros((LENGTH, 8000)), decibels, rng))
    free = np.zeros(LENGTH, bool)
    free[np.argsort(entropies)[: PAYLOAD + CRC_BITS]] = True
    return PolarCode(np.ones(LENGTH, np.uint8), free)


def with_crc(payload):
    return payload + zlib.crc32(payload).to_bytes(CRC_BITS // 8)


def frame_error_rate(code, list_size, decibels, rng):
    frames = errors = 0
    while errors < ERRORS:
        message = with_crc(rng.bytes(PAYLOAD // 8))
        sent = code.encode(np.unpackbits(np.frombuffer(message, np.uint8)))
        likelihoods = np.column_stack([np.ones(LENGTH), likelihood_ratios(sent, decibels, rng)])
        listed = (row.tobytes() for row in code.decode(likelihoods, list_size))
        chosen = next((word for word in listed if with_crc(word[: PAYLOAD // 8]) == word), None)
        frames, errors = frames + 1, errors + (chosen != message)
    return errors / frames


def published_crossing(list_size):
    with (DATA / "polar_frame_error_rates.csv").open() as stream:
        wanted = f"Polar_N2048_K1024_ASCL_L{list_size:03}_"
        rows = [row for row in csv.DictReader(stream) if wanted in row["file"]][::-1]
    rates, decibels = ([float(row[name]) for row in rows] for name in ("FER", "EbN0_dB"))
    return np.interp(np.log(TARGET), np.log(rates), decibels)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for list_size in (8, 32):
        published = published_crossing(list_size)
        code, points = code_for(published, rng), published + np.array([-0.1, 0, 0.1])
        rates = [frame_error_rate(code, list_size, point, rng) for point in points]
        slope, intercept = np.polyfit(points, np.log(rates), 1)
        ours = (np.log(TARGET) - intercept) / slope
        print(
            f"L = {list_size}: FER {TARGET:g} at {ours:.2f} dB, published {published:.2f} dB, "
            f"gap {ours - published:+.2f} dB; rates {np.round(rates, 4)} at {np.round(points, 2)}"
        )
