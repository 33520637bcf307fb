"""What stolen records give away, without a device key and with one that the thief lacks.

Usage: python benchmarks/theft.py [device] [gallery] [covariance] [baselines] [probes]
"""

import secrets
import sys
import warnings

import numpy as np
from common import REAL_SETS, machine, standard_split
from sklearn.metrics import roc_auc_score

import unbraid
from unbraid.binding.factors import Factors
from unbraid.binding.keys import KeySchedule
from unbraid.calibration.code_design import design_codec
from unbraid.security.attacks.covariance import covariance_attack
from unbraid.security.attacks.several_records import opens_any
from unbraid.security.trials import TrialRecord

KEY_BITS = dict(zip(REAL_SETS, (28, 64, None), strict=True))


def stolen(scheme, samples, device):
    """A real record, with the rotation that a thief can derive and the secret that they seek."""
    codec, drawn = scheme._parts.codec, []

    def random_bytes(count):
        drawn.append(secrets.token_bytes(count))
        return drawn[-1]

    record = scheme._enroll(samples, None, None, random_bytes, device or False)[1]
    keys = KeySchedule.start(record.version, scheme.fingerprint, record.salt, Factors())
    secret = np.frombuffer(drawn[-1], np.uint8)
    helper = np.frombuffer(record.helper, np.uint8).copy()
    return TrialRecord(keys.rotation_seed, secret, codec.code.encode(np.unpackbits(secret)), helper)


def screening_score(scheme, record, probe):
    """The likelihood of the decoder's best codeword, which needs no check of a secret."""
    codec, front = scheme._parts.codec, scheme._parts.front
    coordinates = front.model.coordinates(front._whitened([probe[None]]))[0]
    prediction = codec.rotated(front.model.predicted(coordinates, 1, 3), record.seed)
    likelihoods = codec.likelihoods(record.helper, prediction, codec.attempts[-1][0])
    symbols = codec.code.encode(np.unpackbits(codec.code.decode(likelihoods, 8)[0]))
    return np.log(likelihoods[np.arange(len(symbols)), symbols]).sum()


def device():
    fitting, (values, labels) = standard_split("faces_insightface")
    scheme = unbraid.Scheme.fit(*fitting, key_bits=64)
    people = [values[labels == label] for label in np.unique(labels)]
    for name, key in (("no", None), ("a", unbraid.DeviceKey.from_bytes(secrets.token_bytes(32)))):
        scores, opened = [], []
        for own, other in zip(people, np.roll(people, 1, axis=0), strict=True):
            try:
                records = [stolen(scheme, own[:3], key) for _ in range(20)]
            except unbraid.BadCapture:
                continue
            scores += [
                [screening_score(scheme, record, probe) for probe in probes]
                for record in records[:5]
                for probes in zip(own[3:], other[3:], strict=True)
            ]
            opened.append([opens_any(scheme._parts.codec, records[:k], 0.01) for k in (10, 20)])
        auc = roc_auc_score(np.tile([1, 0], len(scores)), np.ravel(scores))
        print(
            f"{name} device key: screening AUC {auc:.3f} on {len(scores):,} pairs; 10 and 20 "
            f"records open for {np.sum(opened, axis=0).tolist()} of {len(opened)} people"
        )


def gallery():
    """A gallery as large as the number of impostor pairs should cost what those do."""
    fitting, measuring = standard_split("faces_facenet")
    scheme = unbraid.Scheme.fit(*fitting, key_bits=28)
    for size in (len(measuring[1]) * len(np.unique(measuring[1])), 10**6):
        found = unbraid.assess(scheme, *measuring, gallery=size, key_lengths=[])
        attacks = {attack.name: attack for attack in found.attacks}
        modelled = attacks["large_gallery"]
        print(
            f"FaceNet, a gallery of {size:,}: {modelled.estimated_bits:.1f} bits "
            f"({modelled.interval[0]:.1f} to {modelled.interval[1]:.1f}); observed with the "
            f"set's own samples {attacks['other_people'].bits:.1f}"
        )


def covariance():
    for effective, width in ((400, 512), (730, 1024), (900, 1024)):
        codec = design_codec(np.full(width, 0.7), 128, 0.2, True)
        cost = covariance_attack(
            codec, effective / width, 0, np.random.default_rng(0), 48
        ).estimated_bits
        print(f"128 bits, {effective} effective directions of {width}: {cost:.0f} bits")


def baselines():
    for name, bits in KEY_BITS.items():
        fitting, measuring = standard_split(name)
        scheme = unbraid.Scheme.fit(*fitting, key_bits=bits)
        found = unbraid.assess(scheme, *measuring, key_lengths=[], baselines=True)
        print(f"{name}: {found.key_bits} bits, FRR {found.frr:.1%}, {found.security_bits:.1f}")
        for each in found.baselines:
            print(f"  {each}")
        for each in found.attacks:
            print(f"  {each.name}: {each.bits}, estimated {each.estimated_bits} {each.interval}")
        print(f"  {found.several_records}; could show {found.showable_bits:.1f} bits")


def probes():
    fitting, measuring = standard_split("faces_insightface")
    for count in (1, 2, 3):
        scheme = unbraid.Scheme.fit(*fitting, key_bits=None, probe_samples=count)
        found = unbraid.assess(scheme, *measuring, key_lengths=[])
        print(
            f"InsightFace, probes of {count}: {scheme.key_bits} bits, FRR {found.frr:.1%}, at most "
            f"{found.security_bits:.1f} bits"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", unbraid.UnbraidWarning)
    print(machine())
    parts = {part.__name__: part for part in (device, gallery, covariance, baselines, probes)}
    for name in sys.argv[1:] or parts:
        parts[name]()
