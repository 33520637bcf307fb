"""The independence graph as GraphML, streamed, since it can have millions of edges."""

from typing import BinaryIO
from xml.sax.saxutils import escape

import numpy as np

from unbraid.studies.audit.result import AuditResult
from unbraid.support.progress import track
from unbraid.support.text import printable

_TYPES = {"b": "boolean", "f": "double", "O": "string"}
_EDGE_KEYS = {"p_value": "double", "effect_size": "double"}


def write_graphml(result: AuditResult, stream: BinaryIO) -> None:
    """Nodes are numbered as the columns, and carry what `to_frame` has."""
    frame = result.to_frame()
    node_keys = {name: _TYPES[column.dtype.kind] for name, column in frame.items()}
    lines = ['<?xml version="1.0" encoding="UTF-8"?>']
    lines.append('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">')
    for owner, keys in (("node", node_keys), ("edge", _EDGE_KEYS)):
        lines += [
            f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>'
            for name, kind in keys.items()
        ]
    lines.append('<graph edgedefault="undirected">')
    for index, node in enumerate(frame.to_dict("records")):
        # NaN, which is not equal to itself, is left out.
        cells = "".join(_data(name, value) for name, value in node.items() if value == value)
        lines.append(f'<node id="{index}">{cells}</node>')
    stream.write(("\n".join(lines) + "\n").encode())
    for source in track(range(result.n_features), "Writing the graph"):
        targets = source + np.flatnonzero(result.adjacency[source, source:])
        columns = targets, result.p_values[source, targets], result.effect_size[source, targets]
        edges = (
            f'<edge source="{source}" target="{target}"><data key="p_value">{p_value:.6g}</data>'
            f'<data key="effect_size">{effect:.6g}</data></edge>\n'
            for target, p_value, effect in zip(*(part.tolist() for part in columns), strict=True)
        )
        stream.write("".join(edges).encode())
    stream.write(b"</graph>\n</graphml>\n")


def _data(key: str, value: object) -> str:
    text = escape(printable(value)) if isinstance(value, str) else str(value).lower()
    return f'<data key="{key}">{text}</data>'
