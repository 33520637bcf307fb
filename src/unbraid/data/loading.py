"""From files to `Templates`."""

import numpy as np

from unbraid.data.templates import Templates, as_templates
from unbraid.support.files import PathLike


def load(
    path: PathLike,
    *,
    labels: PathLike | None = None,
    label_column: str | None = None,
    groups: PathLike | None = None,
    group_column: str | None = None,
    array: str | None = None,
) -> Templates:
    """Read embeddings with their labels and groups."""
    with np.load(path) as stored:
        return as_templates(
            stored[array or "embeddings"], stored.get("labels"), stored.get("groups"), min_rows=1
        )
