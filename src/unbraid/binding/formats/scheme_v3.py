"""Version 3 of the scheme, which calibration writes.

It is laid out as version 2. Its extractors say more, which a reader of version 2 would ignore.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import numpy as np

from unbraid.binding.formats import envelope, ridges, scheme_v1
from unbraid.binding.formats.scheme_v1 import packed
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.parts import ROW_DIGEST_BYTES, Parts

# For each front end, its keys of the header and its blocks.
Written = tuple[dict[str, Any], list[bytes]]


def pack(parts: Parts) -> bytes:
    codec, front = parts.codec, parts.front
    own, blocks = _WRITERS[type(front)](front)
    header = {
        "attempts": codec.attempts,
        "calibration": parts.findings,
        "enroll_samples": parts.enroll_samples,
        "gamma": codec.gamma,
        "marks": len(parts.row_digests) // ROW_DIGEST_BYTES,
        "probe_samples": parts.probe_samples,
        "rotate": bool(codec.rotate),
        "width": front.model.width,
        **own,
    }
    text = json.dumps(header, sort_keys=True, allow_nan=False).encode()
    body = b"".join(
        [
            scheme_v1.START.pack(envelope.MAGIC["scheme"], 3, len(text)),
            text,
            *blocks,
            packed("<f8", codec.strengths),
            packed("u1", codec.code.bits, codec.code.free),
            parts.row_digests,
        ]
    )
    return body + hashlib.sha256(body).digest()


def _of_embeddings(front: Embeddings) -> Written:
    entries, blocks, model = [], [], front.model
    for trait in front.traits:
        transform, profile = trait.transform.data if trait.transform else b"", trait.profile
        assert profile is not None
        assert profile.ranges is not None
        entries.append(
            {
                "axes": profile.axes.shape[1],
                "columns": trait.columns,
                "features": trait.n_features,
                "length": trait.length,
                "name": trait.name,
                "transform": len(transform),
            }
        )
        blocks += [
            transform,
            packed("<f8", profile.mean, profile.axes, profile.centres, profile.margins),
            packed("<f8", *map(np.asarray, astuple(profile.ranges))),
        ]
    blocks += [
        packed("<f8", model.mean, model.projection, model.knots, model.between, model.within)
    ]
    return {"extractor": front.description, "traits": entries}, blocks


_WRITERS: dict[type, Callable[[Any], Written]] = {
    Embeddings: _of_embeddings,
    Ridges: ridges.written,
}
