"""Finding images, and whose they are, in a folder or a manifest."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from unbraid.imaging.pictures import SUFFIXES
from unbraid.imaging.sets.image_set import ImageSet, check_count, natural_order
from unbraid.support.errors import InputError
from unbraid.support.files import PathLike
from unbraid.support.text import counted, listed

_CLUTTER = (".", "__MACOSX", "@eaDir")
_SDUMLA = re.compile(
    r"(?:.*/)?([^/]+)/(left|right)/(thumb|index|middle|ring|little)_\d+\.\w+", re.IGNORECASE
)


def find_images(source: PathLike) -> ImageSet:
    """List the images of a folder, of a manifest, or one image. No image is opened yet."""
    path = Path(source)
    if path.is_dir():
        return _in_folder(path)
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.suffix.lower() in SUFFIXES:
        return ImageSet(path.parent, np.array([path.name]), None, None, "unlabelled")
    from unbraid.imaging.sets.manifest import read_manifest

    return read_manifest(path)


def _in_folder(root: Path) -> ImageSet:
    names = []
    for name in _walk(root):
        names.append(name)
        check_count(len(names), root)
    if not names:
        raise InputError(f"{root} holds no images ({', '.join(SUFFIXES)}).")
    names.sort(key=natural_order)
    # The root may itself be one person's folder.
    top = root.resolve().name
    fingers = {name: match for name in names if (match := _SDUMLA.fullmatch(f"{top}/{name}"))}
    return _as_sdumla(root, names, fingers) if fingers else _by_folder(root, names)


def _walk(root: Path) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        # A link to a folder further up would never end.
        above = {place.resolve() for place in (here, *here.parents)}
        folders[:] = [
            name
            for name in folders
            if not name.startswith(_CLUTTER) and (here / name).resolve() not in above
        ]
        for name in files:
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                yield (here / name).relative_to(root).as_posix()


def _as_sdumla(root: Path, names: list[str], fingers: dict[str, re.Match[str]]) -> ImageSet:
    kept, matches = list(fingers), fingers.values()
    labels = [f"{match[1]}/{match[2].lower()}/{match[3].lower()}" for match in matches]
    persons = [match[1] for match in matches]
    notes = _passed_over(names, kept, "not named PERSON/HAND/FINGER_N like the others")
    return ImageSet(root, np.array(kept), np.array(labels), np.array(persons), "sdumla", notes)


def _by_folder(root: Path, names: list[str]) -> ImageSet:
    folders = {name: PurePosixPath(name).parts[:-1] for name in names}
    depths = Counter(len(parts) for parts in folders.values())
    depth = max(depths, key=lambda level: (depths[level], level))
    deeper = [name for name in names if len(folders[name]) > depth]
    if deeper:
        usual = next(name for name in names if len(folders[name]) == depth)
        raise InputError(
            f"{root} has images at different depths, such as {usual} and {deeper[0]}, so their "
            "identities are unclear. Move them, or list them in a manifest."
        )
    if depth == 0:
        return ImageSet(root, np.array(names), None, None, "unlabelled")

    kept = [name for name in names if len(folders[name]) == depth]
    notes = _passed_over(names, kept, "outside the identities' folders")
    # An unpacked archive wraps everything in one folder, which names nobody.
    wrappers = sum(len({folders[name][:level] for name in kept}) == 1 for level in range(1, depth))
    owners = [folders[name][wrappers:] for name in kept]
    labels = np.array(["/".join(parts) for parts in owners])
    if depth - wrappers == 1:
        return ImageSet(root, np.array(kept), labels, None, "folders", notes)
    notes += (
        f"The folders are nested, so {kept[0]} is read as identity {labels[0]} of person "
        f"{owners[0][0]}. If they mean something else, such as sessions, use a manifest.",
    )
    persons = np.array([parts[0] for parts in owners])
    return ImageSet(root, np.array(kept), labels, persons, "nested folders", notes)


def _passed_over(names: list[str], kept: list[str], reason: str) -> tuple[str, ...]:
    others = sorted(set(names) - set(kept), key=natural_order)
    if not others:
        return ()
    return (f"Passed over {counted(len(others), 'image')} {reason}: {listed(others, 3)}.",)
