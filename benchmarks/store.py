"""What a store of 100,000 users adds to a verification, and how long rotating them takes.

Usage: python benchmarks/store.py [POSTGRESQL_URL]

Without the URL of an empty database, it uses an SQLite file in a temporary folder. The users are
synthetic. To fill the store quickly, all but those who unlock have copies of one record, each with
a wrapped secret of its own.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import machine

import unbraid
from unbraid.data.synthetic import independent_embeddings
from unbraid.store.sealing import derived
from unbraid.store.tables import records, users

USERS, VISITORS, WIDTH = 100_000, 200, 256


def fill(store, record):
    data = record.to_bytes()
    user = {"key_check": bytes(32), "recovery": bytes(48), "failures": 0, "failed_at": 0}
    shared = {"name": "1", "scheme": record.fingerprint, "data": data}
    names = [f"user {number}" for number in range(USERS - VISITORS)]
    secrets = {name: store._wrapper.wrap(os.urandom(32), name, data) for name in names}
    with store._turn(None) as turn:
        tags = {name: derived(turn.salt, b"name", name)[:16] for name in names}
        turn.execute(users.insert(), [{"name": x, "tag": tags[x], **user} for x in names])
        turn.execute(
            records.insert(), [{"owner": x, "secret": secrets[x], **shared} for x in names]
        )
        turn.finish("done")


def seconds(work, *arguments, **options):
    """By the clock on the wall, and of this process's CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    with contextlib.suppress(unbraid.NoMatch):
        work(*arguments, **options)
    return np.array([time.perf_counter() - wall, time.process_time() - cpu])


def measure(location, folder):
    scheme = unbraid.Scheme.fit(independent_embeddings(600, 4, WIDTH), key_bits=64)
    people = independent_embeddings(VISITORS, 4, WIDTH, random_state=1).values
    people = people.reshape(VISITORS, 4, WIDTH)
    device = unbraid.DeviceKey.create(folder / "old.key")
    store = unbraid.Store.create(location, scheme, device_key=device)
    bare_records = [scheme.enroll(own[:3], device_key=device)[1] for own in people]
    fill(store, bare_records[0])
    for number, own in enumerate(people):
        store.enroll(f"visitor {number}", own[:3], allow_duplicate=True)

    for case, prefix, shift in (
        ("owner", "visitor", 0),
        ("wrong finger", "visitor", 1),
        ("unknown name", "nobody", 1),
    ):
        bare, stored = [], []
        for number, record in enumerate(bare_records):
            probe = people[number - shift, 3]
            bare.append(seconds(scheme.verify, record, probe, device_key=device))
            stored.append(seconds(store.unlock, f"{prefix} {number}", probe))
        added = 1000 * (np.array(stored) - bare)
        print(
            f"{case}: verify {1000 * np.median(bare, axis=0)[0]:.1f} ms; the store adds a median "
            f"of {np.median(added[:, 0]):.1f} ms ({np.median(added[:, 1]):.1f} ms of CPU), and "
            f"{np.percentile(added[:, 0], 95):.1f} ms at the 95th percentile"
        )
    for work, argument in (
        (store.rotate, unbraid.DeviceKey.create(folder / "new.key")),
        (store.remove, "visitor 0"),
    ):
        print("{}: {:.2f} s ({:.2f} s of CPU)".format(work.__name__, *seconds(work, argument)))


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1] if sys.argv[1:] else Path(scratch, "users.db"), Path(scratch))
