"""Writing a scheme, and reading one of any version. Each front end has a module for its own part.

Version 2 added the extractors and the traits' profiles. Version 3 is laid out alike, but its
extractors say more, which a reader of version 2 would ignore.
"""

import hashlib
import json
import struct
from collections.abc import Callable
from typing import Any

from unbraid.binding import limits
from unbraid.binding.codec import Codec
from unbraid.binding.formats import embeddings, envelope, ridges
from unbraid.binding.formats.blocks import MAX_BYTES, Blocks, packed, require
from unbraid.binding.front_ends.base import FrontEnd
from unbraid.binding.front_ends.embeddings import Embeddings
from unbraid.binding.front_ends.ridges import Ridges
from unbraid.binding.parts import ROW_DIGEST_BYTES, Parts
from unbraid.coding.polar import MAX_SYMBOL_BITS, PolarCode
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError

DIGEST_BYTES = 32

_VERSION = 3
# The magic word, the version and the header's size.
_START = struct.Struct("<8sHI")
_MAX_HEADER_BYTES = 2**23
_MAX_ATTEMPTS, _MAX_LIST_SIZE = 8, 4096
_VERSION_1 = "It has version 1, which cannot tell samples of another scale, offset or network"
# From each kind of front end to its keys of the header, and its blocks.
_WRITERS: dict[type, Callable[[Any], tuple[dict[str, Any], list[bytes]]]] = {
    Embeddings: embeddings.written,
    Ridges: ridges.written,
}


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
    start = _START.pack(envelope.MAGIC["scheme"], _VERSION, len(text))
    code = packed("<f8", codec.strengths) + packed("u1", codec.code.bits, codec.code.free)
    body = b"".join([start, text, *blocks, code, parts.row_digests])
    return body + hashlib.sha256(body).digest()


def unpack(given: object, name: str) -> Parts:
    """The digest finds damage, but anybody can recompute it."""
    data, _ = envelope.opened(given, name, "scheme", range(1, _VERSION + 1), MAX_BYTES)
    body = data[:-DIGEST_BYTES]
    if len(body) < _START.size or hashlib.sha256(body).digest() != data[-DIGEST_BYTES:]:
        raise InputError(
            f"{name} is a scheme that was cut short or altered. Restore it from a copy."
        )
    try:
        return _parts(Blocks(body))
    except InputError as error:
        raise InputError(f"{name} is a damaged scheme: {error}") from None
    except (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError):
        raise InputError(f"{name} is a damaged scheme: its header is malformed.") from None


def _parts(blocks: Blocks) -> Parts:
    _, version, header_bytes = _START.unpack(blocks.take(_START.size))
    require(header_bytes <= _MAX_HEADER_BYTES, "the header's size")
    header = json.loads(blocks.take(header_bytes))
    if version == 1:
        header |= {"extractor": None, "probe_samples": 1}
    width = whole_number("width", header["width"], limits.MIN_WIDTH, limits.MAX_WIDTH)

    front: FrontEnd
    if ridges.is_described_by(extractor := header["extractor"]):
        front, retired = ridges.read(blocks, extractor, width), ridges.why_retired(extractor)
        codec = _codec(blocks, header, width)
        ridges.check_codec(codec)
    else:
        front = embeddings.read(blocks, header, width, version)
        codec, retired = _codec(blocks, header, width), _VERSION_1 if version == 1 else None
    digests = blocks.take(ROW_DIGEST_BYTES * whole_number("marks", header["marks"], 0, MAX_BYTES))
    require(not blocks.read(1), "its length")

    to_enrol, to_probe = (
        whole_number(key, header[key], 1, limits.MAX_SAMPLES)
        for key in ("enroll_samples", "probe_samples")
    )
    parts = Parts(front, codec, to_enrol, to_probe, header["calibration"], digests, retired)
    require(codec.code.secret_bits in parts.expected_frr, "its key length")
    require(all(0 <= frr <= 1 for frr in parts.expected_frr.values()), "a rate")
    return parts


def _codec(blocks: Blocks, header: dict[str, Any], width: int) -> Codec:
    strengths, bits = blocks.scales(width), blocks.octets(width)
    require(bits.min() >= 1 and bits.max() <= MAX_SYMBOL_BITS, "the bit allocation")
    free = blocks.octets(int(bits.sum()))
    require(free.max() == 1, "the code")
    whole_number("key_bits", free.sum(), limits.MIN_KEY_BITS, limits.MAX_KEY_BITS)
    attempts = tuple(
        (real_number("correlation", level, 0, 1), whole_number("list", size, 1, _MAX_LIST_SIZE))
        for level, size in header["attempts"]
    )
    require(0 < len(attempts) <= _MAX_ATTEMPTS, "the number of attempts")
    require(isinstance(header["rotate"], bool), "rotate")
    gamma = real_number("gamma", header["gamma"], 0, 1)
    return Codec(gamma, header["rotate"], PolarCode(bits, free == 1), strengths, attempts)
