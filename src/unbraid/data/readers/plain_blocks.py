"""The fast way through a large text table: Arrow parses blocks that hold only regular rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from unbraid.data.readers.layout import Layout

_BLOCK_CHARACTERS = 2**22


def next_block(lines: Iterator[str]) -> list[str]:
    block, size = [], 0
    while size < _BLOCK_CHARACTERS and (line := next(lines, "")):
        block.append(line)
        size += len(line)
    return block


def parse_plain(
    block: list[str], layout: Layout, separator: str
) -> tuple[NDArray[np.float64], dict[int, list[str]]] | None:
    """The features and the other cells; None unless the careful reader would give the same."""
    import pyarrow as pa
    from pyarrow import csv

    text = "".join(block)
    # A cell may run on past the block, and Arrow takes a quote after a blank as text.
    if text.count('"') % 2 or (separator != " " and ' "' in text):
        return None
    names = [str(place) for place in range(len(layout.names))]
    types = dict.fromkeys(names, pa.string()) | {names[i]: pa.float64() for i in layout.features}
    data = text.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                column_types=types, null_values=[], decimal_point=".,"[layout.decimal_comma]
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not len(table):
        return None
    features = table.select(layout.features).combine_chunks().to_batches()[0]
    numbers = features.to_tensor().to_numpy()
    if not np.isfinite(numbers).all() or _repeats_header(numbers, layout):
        return None
    return numbers, {i: [cell.strip() for cell in table[i].to_pylist()] for i in layout.others}


def _repeats_header(numbers: NDArray[np.float64], layout: Layout) -> bool:
    """Where files were joined, a header such as 0,1,2 parses like any row."""
    names = [layout.names[place] for place in layout.features]
    if not (layout.header and all(name.isdecimal() for name in names)):
        return False
    return bool((numbers == np.array(names, float)).all(axis=1).any())
