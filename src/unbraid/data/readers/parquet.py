"""Parquet files, and folders that hold one table in several parts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows
from unbraid.data.contents import Contents, Extras
from unbraid.data.limits import check_shape
from unbraid.data.names import distinct_names, find, names_embedding, role_of
from unbraid.data.readers.arrays import unpacked
from unbraid.data.readers.frames import contents_of_frames
from unbraid.support.errors import InputError
from unbraid.support.progress import progress

_BATCH_ROWS = 1024
# With fewer columns of numbers, the embeddings may well be in a column of text.
_FEWEST_FEATURES = 17


def parquet_contents(
    files: Sequence[Path], wanted: Sequence[str], source: str, array: str | None = None
) -> Contents:
    """Read the table a piece at a time. The columns in `wanted` are never features."""
    import pyarrow as pa

    table = _Table(files, source)
    names = table.schema.names
    chosen = {find(name, names) for name in wanted}
    free = [field for field in table.schema if field.name not in chosen and not role_of(field.name)]
    numeric = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    features = {f.name: f.type for f in free if any(is_kind(f.type) for is_kind in numeric)}
    check_shape(table.rows, len(features), source)
    others = [field for field in free if field.name not in features]
    if (
        array
        or len(features) < _FEWEST_FEATURES
        or any(
            pa.types.is_nested(f.type) or pa.types.is_decimal(f.type) or names_embedding(f.name)
            for f in others
        )
    ):
        return contents_of_frames(table.frames(), wanted, source, array)

    # Reading by rows would hold a page of every column at once: gigabytes for a wide table.
    dtype = np.result_type(np.float16, *(kind.to_pandas_dtype() for kind in set(features.values())))
    kept, step = list(features), chunk_rows(table.rows)
    bands = [kept[start : start + step] for start in range(0, len(kept), step)]
    columns = (np.array(table.columns(band), dtype) for band in bands)
    values = unpacked(columns, len(bands), table.rows * len(kept) * dtype.itemsize, source)
    rest = [name for name in names if name not in features]
    extras = Extras(source, dict(zip(rest, table.columns(rest), strict=True)))
    return Contents(values.T, extras, distinct_names(kept), is_table=True, has_header=True)


def parquet_columns(path: Path) -> dict[str, NDArray[Any]]:
    """Every column of a file of labels."""
    table = _Table([path], str(path))
    return dict(zip(table.schema.names, table.columns(table.schema.names), strict=True))


class _Table:
    def __init__(self, files: Sequence[Path], source: str) -> None:
        from pyarrow.parquet import read_metadata

        self._source = source
        self._parts = {file: read_metadata(file) for file in files}
        self.rows = sum(part.num_rows for part in self._parts.values())
        check_shape(self.rows, 0, source)
        if not self.rows:
            raise InputError(f"{source} has no rows.")
        self.schema = self._parts[files[0]].schema.to_arrow_schema()
        if len(set(self.schema.names)) < len(self.schema):
            raise InputError(f"{source} has two columns of one name. Give each its own.")
        for file, part in self._parts.items():
            if not part.schema.to_arrow_schema().equals(self.schema):
                raise InputError(
                    f"{file} has other columns or types than {files[0]}. The Parquet files in a "
                    "folder must be parts of one table."
                )

    def columns(self, names: list[str]) -> list[NDArray[Any]]:
        parts = [file.read(names, use_threads=False) for file in self._files()]
        return [np.concatenate([part[name].to_numpy() for part in parts]) for name in names]

    def frames(self) -> Iterator[Any]:
        check_shape(0, self._longest_list(), self._source)
        with progress("Reading rows", self.rows) as advance:
            for file in self._files():
                for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                    yield batch.to_pandas(ignore_metadata=True, use_threads=False)
                    advance(len(batch))

    def _longest_list(self) -> int:
        """The most values a row that one column holds, in the first group of rows."""
        group = next(part for part in self._parts.values() if part.num_rows).row_group(0)
        values: int = max(group.column(place).num_values for place in range(group.num_columns))
        return values // int(group.num_rows or 1)

    def _files(self) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        for path, metadata in self._parts.items():
            with ParquetFile(path, metadata=metadata, buffer_size=2**16, pre_buffer=False) as file:
                yield file
