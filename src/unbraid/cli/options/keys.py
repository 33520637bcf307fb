"""What `calibrate`, `enroll`, `verify` and `assess` share: traits, captures and keys."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from unbraid.cli.options.common import panel_option
from unbraid.cli.options.images import Grouping
from unbraid.cli.options.reading import NamedFiles, named
from unbraid.cli.outputs import STANDARD_OUTPUT
from unbraid.support.errors import BadCapture, InputError, option
from unbraid.support.files import write_together
from unbraid.support.text import counted, listed

if TYPE_CHECKING:
    from unbraid.binding.scheme import Scheme
    from unbraid.data.templates import Templates
    from unbraid.imaging.sets.image_set import ImageSet

_STANDARD_INPUT = "-"
# Room for the largest image that is decoded, uncompressed and in colour.
_MOST_PIPED_BYTES = 2**28

SchemeFile = Annotated[
    Path, Argument(metavar="SCHEME", help="A scheme that `unbraid calibrate` wrote.")
]
KeyOut = Annotated[
    Path | None,
    panel_option("Output", "FILE", "Write the key's bytes here, mode 0600; - is standard output."),
]


@dataclass(frozen=True, kw_only=True)
class _Files(NamedFiles):
    def _embeddings(self, path: str) -> "Templates":
        from unbraid.imaging.sets.finding import holds_images

        try:
            return self.read(path)
        except InputError:
            if not holds_images(Path(path)):
                raise
        raise InputError(
            f"{path} holds no embeddings. For images, calibrate a scheme with --extractor "
            "finger-vein, palm or MODEL."
        )

    def _refuse_options(self, *allowed: str) -> None:
        for name, value in vars(self).items():
            if value is not None and name not in ("files", *allowed):
                raise InputError(f"{option(name)} is for embeddings, and this scheme takes images.")


@dataclass(frozen=True, kw_only=True)
class Traits(_Files, Grouping):
    """Embeddings files, one a trait; or one set of images."""

    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...",
            help="Labelled embeddings; to fuse traits, NAME=FILE for each. With an extractor, "
            "a folder of images or a manifest.",
        ),
    ]

    def load(self, *, images: bool) -> "dict[str, Templates] | ImageSet":
        if images:
            self._refuse_options("layout", "pattern")
            if len(self.files) > 1:
                raise InputError("Give one folder of images, or one manifest.")
            return self.find(Path(self.files[0]))
        if self.layout or self.pattern:
            raise InputError("--layout and --pattern are for images, which need an --extractor.")
        names = [named(text)[0] for text in self.files]
        if len(names) > 1 and (not all(names) or len(set(names)) < len(names)):
            raise InputError(
                "Give one file, or name each trait to fuse, as in face=faces.npz voice=voices.npz."
            )
        return {name: self._embeddings(path) for name, path in map(named, self.files)}


@dataclass(frozen=True, kw_only=True)
class Captures(_Files):
    """Files that hold one identity's samples."""

    files: Annotated[
        list[str],
        Argument(
            metavar="SAMPLES...",
            help="Images, where - is standard input; or files of one vector, or of rows of repeat "
            "captures. For fused traits, NAME=FILE.",
        ),
    ]
    identity: Annotated[
        str | None, panel_option("Input", "LABEL", "Use only the rows with this label.")
    ] = None
    rows: Annotated[
        str | None,
        panel_option("Input", "LIST", "Use only these of a file's or identity's rows: 1-3 or 4,6."),
    ] = None

    def samples(self, scheme: "Scheme") -> Any:
        """What `scheme` takes: the images, or each trait's captures as rows."""
        import numpy as np

        if scheme.extractor is not None:
            self._refuse_options()
            return self._pictures(scheme.extractor)
        if _STANDARD_INPUT in self.files:
            raise InputError("- is for an image, and this scheme takes embeddings. Name a file.")
        found: dict[str, list[Templates]] = {}
        for name, path in map(named, self.files):
            found.setdefault(name, []).append(self._chosen(self._embeddings(path), path))
        joined = {}
        for name, (first, *others) in found.items():
            each = [first, *(x.in_order(first.column_names, "The first file") for x in others)]
            if len({x.values.shape[1] for x in each}) > 1:
                raise InputError(
                    "The files of one trait must all have the same number of features."
                )
            _check_one_label(each)
            values, header = np.concatenate([x.values for x in each]), first.feature_names
            joined[name] = type(first)(values, feature_names=header, named=first.named)
        return joined

    @contextmanager
    def naming_files(self, scheme: "Scheme") -> Iterator[None]:
        """Within the block, a refused image is called by its file's name."""
        try:
            yield
        except BadCapture as fault:
            if scheme.extractor is not None and fault.index is not None:
                fault.file = self.files[fault.index]
            raise

    def _pictures(self, extractor: str) -> list[Path | bytes]:
        if self.files.count(_STANDARD_INPUT) > 1:
            raise InputError("Standard input holds one image, so give - once.")
        for path in map(Path, self.files):
            if path.is_dir() or path.suffix.lower() in (".npy", ".npz", ".csv"):
                raise InputError(
                    f"This scheme takes images, for {extractor}, and {path} is not one. Name each "
                    "image's file."
                )
        return list(map(_picture, self.files))

    def _chosen(self, templates: "Templates", path: str) -> "Templates":
        import numpy as np

        from unbraid.binding.limits import MAX_SAMPLES

        rows = np.arange(len(templates.values))
        if self.identity is not None:
            rows = rows[templates.require_labels("--identity").astype(str) == self.identity]
            if not len(rows):
                raise InputError(f"No row of {path} has the label {self.identity!r}.")
        if self.rows is not None:
            rows = rows[_row_numbers(self.rows, len(rows))]
        if templates.labels is not None and (count := len(np.unique(templates.labels[rows]))) > 1:
            raise InputError(f"{path} holds {count:,} identities. Choose one with --identity.")
        if len(rows) > MAX_SAMPLES:
            raise InputError(
                f"{path} has {len(rows):,} rows. Give up to {MAX_SAMPLES} captures of one identity."
            )
        return templates.take(rows)


def _picture(name: str) -> Path | bytes:
    """A file is decoded where it lies. A pipe can be read only once, so its bytes are kept."""
    if name == _STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("- reads an image from standard input. Pipe one in, or name a file.")
        data = sys.stdin.buffer.read(_MOST_PIPED_BYTES + 1)
    elif Path(name).is_fifo():
        with Path(name).open("rb") as stream:
            data = stream.read(_MOST_PIPED_BYTES + 1)
    else:
        return Path(name)
    if len(data) > _MOST_PIPED_BYTES:
        raise InputError(f"A piped image may have up to {_MOST_PIPED_BYTES:,} bytes.")
    return data


def _check_one_label(files: list["Templates"]) -> None:
    labels = sorted({str(each.labels[0]) for each in files if each.labels is not None})
    if len(labels) > 1:
        raise InputError(
            f"The files have different labels ({listed(labels, 3)}). Give captures of one identity."
        )


def _row_numbers(text: str, count: int) -> list[int]:
    chosen: list[int] = []
    for part in text.split(","):
        span = re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", part)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= count:
            raise InputError(
                f"--rows takes numbers from 1, as in 1-3 or 4,6, and there "
                f"{'is' if count == 1 else 'are'} {counted(count, 'row')}; {part!r} does not fit."
            )
        chosen += range(int(span[1]) - 1, int(span[2] or span[1]))
    return list(dict.fromkeys(chosen))


def read_secret(path: Path) -> bytes:
    """A key or a code. One byte over the limit is enough to refuse it."""
    from unbraid.binding.keys import MAX_OWN_KEY_BYTES

    # Not /dev/stdin, which cannot be opened if a program feeds it through a socket.
    if str(path) == _STANDARD_INPUT:
        return sys.stdin.buffer.read(MAX_OWN_KEY_BYTES + 1) if sys.stdin else b""
    with path.open("rb") as stream:
        return stream.read(MAX_OWN_KEY_BYTES + 1)


def write_outputs(contents: dict[Path | None, bytes], *, overwrite: bool) -> None:
    """Write all the files, mode 0600, or none. Skip what has no path.

    Standard output cannot be taken back, so it comes when only the files' names remain to be given.
    """

    def write_standard_output() -> None:
        if STANDARD_OUTPUT not in contents:
            return
        try:
            sys.stdout.buffer.write(contents[STANDARD_OUTPUT])
            sys.stdout.buffer.flush()
        except OSError as error:
            raise InputError(
                f"Standard output cannot be written: {error.strerror}. No file was changed."
            ) from None

    files = {path: data for path, data in contents.items() if path and path != STANDARD_OUTPUT}
    write_together(files, overwrite=overwrite, private=True, when_ready=write_standard_output)
