"""Making a record from an enrolment, and getting its key back."""

import hashlib
import hmac
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from cryptography.exceptions import InvalidTag

from unbraid.binding.codec import Codec
from unbraid.binding.factors import Factors
from unbraid.binding.formats import records
from unbraid.binding.front_ends.base import Enrolment, Search
from unbraid.binding.keys import KeySchedule
from unbraid.binding.record import SALT_BYTES, VERSION, Record
from unbraid.support.errors import NoMatch, WrongDeviceKey


def make_record(
    codec: Codec,
    fingerprint: bytes,
    enrolment: Enrolment,
    own_key: bytes | None,
    factors: Factors,
    random_bytes: Callable[[int], bytes],
) -> tuple[bytes, Record, KeySchedule]:
    """The key, its record, and the schedule that opens it."""
    keys = KeySchedule.start(VERSION, fingerprint, random_bytes(SALT_BYTES), factors)
    drawn = np.frombuffer(random_bytes(math.ceil(codec.code.secret_bits / 8)), np.uint8)
    bits = np.unpackbits(drawn, count=codec.code.secret_bits)
    secret = np.packbits(bits).tobytes()
    helper = codec.hide(enrolment.vector, codec.code.encode(bits), keys.rotation_seed)
    record = Record(
        version=VERSION,
        fingerprint=fingerprint,
        salt=keys.salt,
        enrolled_samples=enrolment.count,
        helper=helper.tobytes(),
        wrapped_key=b"" if own_key is None else keys.wrap(secret, own_key),
        device_check=keys.device_check,
        mac=b"",
        **factors.flags,
    )
    # The MAC covers all other fields, and is how verification knows the secret when it meets it.
    record = replace(record, mac=keys.mac(secret, _digest(record)))
    return own_key or keys.fresh_key(secret), record, keys


def recovered_key(codec: Codec, record: Record, keys: KeySchedule, search: Search) -> bytes:
    """The record's key, if `search` comes upon its secret; or `NoMatch`."""
    if not hmac.compare_digest(keys.device_check, record.device_check):
        raise WrongDeviceKey("The device key is wrong: this record was enrolled with another.")
    secret = _secret(codec, record, keys, search)
    try:
        if secret is not None:
            wrapped = record.wrapped_key
            return keys.unwrap(secret, wrapped) if wrapped else keys.fresh_key(secret)
    except InvalidTag:
        pass
    raise NoMatch("The sample does not open this record.")


def opens(codec: Codec, record: Record, keys: KeySchedule, search: Search) -> bool:
    return _secret(codec, record, keys, search) is not None


def _digest(record: Record) -> bytes:
    return hashlib.sha256(records.body(record)).digest()


def _secret(codec: Codec, record: Record, keys: KeySchedule, search: Search) -> bytes | None:
    helper = np.frombuffer(record.helper, np.uint8).copy()
    digest = _digest(record)
    for candidates in search(codec, helper, keys.rotation_seed):
        for secret in map(np.ndarray.tobytes, candidates):
            if hmac.compare_digest(keys.mac(secret, digest), record.mac):
                return secret
    return None
