"""Parquet files, and folders that hold one table in several parts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import chunk_rows
from unbraid.data.contents import Contents, Extras
from unbraid.data.limits import check_shape
from unbraid.data.names import distinct_names
from unbraid.data.readers.arrays import unpacked
from unbraid.data.readers.frames import numbers_in, stacked, typed_features
from unbraid.support.errors import InputError
from unbraid.support.progress import track

_BATCH_ROWS = 1024


def parquet_contents(
    files: Sequence[Path], wanted: Sequence[str], source: str, array: str | None = None
) -> Contents:
    """Read the table a piece at a time. The columns in `wanted` are never features."""
    table = ParquetTable(files, source)
    features, vectors = typed_features(table.types, table.first_cells, wanted, array, source)
    kept = table.types.index[features].tolist()
    extras = Extras(source, table.columns(table.types.index.drop(kept).tolist()))
    if vectors:
        cells = (cell for batch in table.batches(kept) for cell in batch[kept[0]])
        return Contents(stacked(track(cells, "Reading rows", table.rows), source), extras)

    # Reading by rows would hold a page of every column at once: gigabytes for a wide table.
    types = {own if own.kind in "biuf" else np.float64 for own in table.types[kept]}
    dtype, step = np.result_type(np.float16, *types), chunk_rows(table.rows)
    bands = [kept[start : start + step] for start in range(0, len(kept), step)]
    columns = (numbers_in(table.frame(band), 0, source).T.astype(dtype) for band in bands)
    values = unpacked(columns, len(bands), table.rows * len(kept) * dtype.itemsize, source)
    return Contents.of_table(values.T, extras, distinct_names(kept))


class ParquetTable:
    """One table, whose parts are `files`."""

    def __init__(self, files: Sequence[Path], source: str) -> None:
        from pyarrow.parquet import read_metadata

        self._parts = {file: read_metadata(file) for file in files}
        self.rows = sum(part.num_rows for part in self._parts.values())
        check_shape(self.rows, 0, source)
        if not self.rows:
            raise InputError(f"{source} has no rows.")
        schema = self._parts[files[0]].schema.to_arrow_schema()
        if len(set(schema.names)) < len(schema):
            raise InputError(f"{source} has two columns of one name. Give each its own.")
        self.types = schema.empty_table().to_pandas(ignore_metadata=True).dtypes
        for file, part in self._parts.items():
            if not part.schema.to_arrow_schema().equals(schema):
                raise InputError(
                    f"{file} has other columns or types than {files[0]}. The Parquet files in a "
                    "folder must be parts of one table."
                )
        # A row's list may be past the limit on features.
        group = next(part for part in self._parts.values() if part.num_rows).row_group(0)
        most_values = max(group.column(leaf).num_values for leaf in range(group.num_columns))
        check_shape(0, most_values // (group.num_rows or 1), source)

    def first_cells(self, place: int) -> Any:
        return next(self.batches([self.types.index[place]])).iloc[:, 0]

    def frame(self, names: list[str]) -> Any:
        import pyarrow as pa

        parts = [file.read(names, use_threads=False) for file in self._files()]
        return pa.concat_tables(parts).to_pandas(ignore_metadata=True, use_threads=False)

    def columns(self, names: list[str] | None = None) -> dict[str, NDArray[Any]]:
        frame = self.frame(list(self.types.index) if names is None else names)
        return {name: column.to_numpy() for name, column in frame.items()}

    def batches(self, names: list[str]) -> Iterator[Any]:
        for file in self._files():
            for batch in file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                yield batch.to_pandas(ignore_metadata=True, use_threads=False)

    def _files(self) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        for path, metadata in self._parts.items():
            with ParquetFile(path, metadata=metadata, buffer_size=2**16, pre_buffer=False) as file:
                yield file
