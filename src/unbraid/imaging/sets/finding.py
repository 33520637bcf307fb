"""Finding images, and whose they are, in a folder or a manifest."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from unbraid.imaging.pictures import SUFFIXES
from unbraid.imaging.sets.ambiguity import ambiguity_of
from unbraid.imaging.sets.image_set import ImageSet, check_count, natural_order
from unbraid.imaging.sets.patterns import LAYOUTS, Pattern, Reading
from unbraid.support.errors import InputError, option, require_file, warn_of
from unbraid.support.files import PathLike
from unbraid.support.text import counted, listed

_CLUTTER = (".", "__MACOSX", "@eaDir")
FOLDERS = "folders"
# A layout is recognised unasked if it fits this share of the images.
_RECOGNISED = 0.9
_SAMPLED = 500


def load_images(
    folder: PathLike, *, layout: str | None = None, pattern: str | None = None
) -> ImageSet:
    """List the images in `folder`, or in a manifest, and whose they are. None is opened yet.

    By default each identity has a folder of its own, and a known layout is recognised. `layout`
    names one, such as "utfvp" or "folders". `pattern` says what the paths mean, as in
    "{person}/{person}_{finger}_{sample}_*.png", with an optional {session}.

    The result has `files`, `labels`, `groups`, `sessions` and `notes`, which are also warnings.
    """
    images = find_images(folder, layout=layout, pattern=pattern)
    warn_of(images.notes)
    return images


def find_images(
    source: PathLike | ImageSet, *, layout: str | None = None, pattern: str | None = None
) -> ImageSet:
    """As `load_images`, without the warnings. `source` may also be one image, or a set."""
    if isinstance(source, ImageSet):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Images are found in a folder, not in a {type(source).__name__}.")
    path, layout = Path(source), _checked_layout(layout, pattern)
    if path.is_dir():
        return _in_folder(path, layout, pattern)
    require_file(path)
    if layout or pattern:
        raise InputError(f"{option('layout' if layout else 'pattern')} is for a folder of images.")
    if path.suffix.lower() in SUFFIXES:
        return ImageSet(path.parent, np.array([path.name]), None, None, "unlabelled")
    from unbraid.imaging.sets.manifest import read_manifest

    return read_manifest(path)


def of_files(paths: list[Path]) -> ImageSet:
    """Several images, in the order given, and of nobody known."""
    for path in paths:
        if path.is_dir() or path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path} is not an image. Give one folder or manifest, or images.")
    return ImageSet(Path(), np.array([path.as_posix() for path in paths]), None, None, "unlabelled")


def holds_images(path: Path) -> bool:
    """Whether `path` is an image, or a folder with one in it."""
    return any(_walk(path)) if path.is_dir() else path.suffix.lower() in SUFFIXES


def _checked_layout(layout: object, pattern: object) -> str | None:
    if layout is None:
        return None
    if pattern is not None:
        raise InputError(f"Give {option('layout')} or {option('pattern')}, not both.")
    # The sets' full names will do: SDUMLA-HMT, FV-USM, MMCBNU_6000.
    word, known = re.sub("[^a-z]", "", str(layout).lower()), (FOLDERS, *LAYOUTS)
    for name in known:
        if word.startswith(name):
            return name
    raise InputError(f"{option('layout')} is one of {', '.join(known)}, not {layout!r}.")


def _in_folder(root: Path, layout: str | None, pattern: str | None) -> ImageSet:
    patterns = [] if pattern is None else [Pattern(pattern)]
    names = []
    for name in _walk(root):
        names.append(name)
        check_count(len(names), root)
    if not names:
        raise InputError(f"{root} holds no images ({', '.join(SUFFIXES)}).")
    names.sort(key=natural_order)
    # The root may itself be one person's folder.
    top = root.resolve().name
    paths = {name: f"{top}/{name}" for name in names}
    if layout is None and pattern is None:
        layout = _recognised(list(paths.values()))
    if pattern is None and layout in (None, FOLDERS):
        return _by_folder(root, names, trusted=layout == FOLDERS)

    patterns = patterns or [Pattern(text) for text in LAYOUTS[str(layout)]]
    for each in patterns:
        if readings := {name: found for name in names if (found := each.read(paths[name]))}:
            return _by_pattern(root, names, readings, layout or "pattern", each.text)
    raise InputError(
        f"No image in {root} matches {patterns[-1].text}. The first one is {names[0]}."
    )


def _recognised(paths: list[str]) -> str | None:
    sample = paths[:: -(-len(paths) // _SAMPLED)]
    for name, texts in LAYOUTS.items():
        pattern = Pattern(texts[-1])
        # SDUMLA-HMT's fingers come in one archive with its other traits.
        if name == "sdumla" and any(map(pattern.read, paths)):
            return name
        if sum(pattern.read(path) is not None for path in sample) >= _RECOGNISED * len(sample):
            return name
    return None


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


def _by_pattern(
    root: Path, names: list[str], readings: dict[str, Reading], layout: str, pattern: str
) -> ImageSet:
    kept, found = list(readings), list(readings.values())
    # A person who appears under two folders may be a copy, another session, or somebody else.
    homes: dict[str, str] = {}
    for each in found:
        if (home := homes.setdefault(each.identity, each.above)) != each.above:
            one, other = (above.partition("/")[2] or "./" for above in (home, each.above))
            raise InputError(
                f"The identity {each.identity} is in both {one} and {other}. Give one of those "
                f"folders. If they are sessions, give {option('pattern')} '{{session}}/{pattern}'; "
                "to pool them, begin it with **/ instead."
            )
    labels, persons, sessions = (
        None if column[0] is None else np.array(column)
        for column in zip(*((x.identity, x.person, x.session) for x in found), strict=True)
    )
    notes = _passed_over(names, kept, f"not named {pattern} like the others")
    if layout == "tongji":
        notes += (
            "The names are only numbers. As in Tongji's set, ten in a row are taken as a palm.",
        )
    if sessions is not None and len(np.unique(sessions)) < 2:
        sessions = None
    return ImageSet(root, np.array(kept), labels, persons, layout, notes, sessions, pattern)


def _by_folder(root: Path, names: list[str], *, trusted: bool) -> ImageSet:
    folders = {name: PurePosixPath(name).parts[:-1] for name in names}
    depths = Counter(len(parts) for parts in folders.values())
    depth = max(depths, key=lambda level: (depths[level], level))
    deeper = [name for name in names if len(folders[name]) > depth]
    if deeper:
        usual = next(name for name in names if len(folders[name]) == depth)
        raise InputError(
            f"{root} has images at different depths, such as {usual} and {deeper[0]}, so their "
            f"identities are unclear. Give {option('pattern')}, or list them in a manifest."
        )
    kept = [name for name in names if len(folders[name]) == depth]
    notes = _passed_over(names, kept, "outside the identities' folders")
    # An unpacked archive wraps everything in one folder, which names nobody.
    wrappers = sum(len({folders[name][:level] for name in kept}) == 1 for level in range(1, depth))
    owners = [folders[name][wrappers:] for name in kept]
    labels = np.array(["/".join(parts) for parts in owners])
    if depth and not trusted:
        stems = [PurePosixPath(name).stem for name in kept]
        if ambiguity := ambiguity_of(owners, stems):
            raise InputError(
                f"It is not plain whose images are in {root}. By its folders, {kept[0]} is "
                f"identity {labels[0]} of person {owners[0][0]}, one of {len(set(labels)):,}. "
                f"{ambiguity} If each folder is an identity, give {option('layout')} {FOLDERS}."
            )
    if depth == 0:
        return ImageSet(root, np.array(names), None, None, "unlabelled", notes)
    if depth - wrappers == 1:
        return ImageSet(root, np.array(kept), labels, None, FOLDERS, notes)
    persons = np.array([parts[0] for parts in owners])
    return ImageSet(root, np.array(kept), labels, persons, "nested folders", notes)


def _passed_over(names: list[str], kept: list[str], reason: str) -> tuple[str, ...]:
    others = sorted(set(names) - set(kept), key=natural_order)
    if not others:
        return ()
    return (f"Passed over {counted(len(others), 'image')} {reason}: {listed(others, 3)}.",)
