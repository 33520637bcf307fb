"""Results as strict JSON."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unbraid import __version__
from unbraid.studies.result import Result

SCHEMA_VERSION = 1


def document(kind: str, figures: Mapping[str, Any], warnings: Sequence[str] = ()) -> dict[str, Any]:
    """Put the keys that every report shares around a study's own."""
    return {
        "schema_version": SCHEMA_VERSION,
        "kind": kind,
        "unbraid_version": __version__,
        **_plain(figures),
        "warnings": list(warnings),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Result):
        return value.to_dict()
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    # JSON has no NaN or infinity.
    return None if isinstance(value, float) and not math.isfinite(value) else value
