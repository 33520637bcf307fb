"""Version 2 of the record: version 1's layout with two more flags, and its own key schedule."""

from functools import partial

from unbraid.binding.formats import record_v1

FLAGS = ("has_passphrase", "has_device_key", "has_context")
MAX_BYTES = record_v1.MAX_BYTES

body = partial(record_v1.body, flags=FLAGS)
fields = partial(record_v1.fields, flags=FLAGS)
