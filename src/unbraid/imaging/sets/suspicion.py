"""Signs that a set's folders are not its identities, and the pattern that might be right."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from unbraid.support.text import listed

_SESSION = {"session", "sess", "ses", "day", "visit", "sitting", "week", "series"}
_SESSION |= {"first", "second", "third"}
_SPLIT = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}
_SPLIT |= {"gallery", "probe", "probes", "query", "enroll", "enrol", "enrolment", "enrollment"}
_RAW = {"raw", "captured", "original", "originals", "full", "uncropped"}
_DERIVED = {"roi", "rois", "crop", "crops", "cropped", "mask", "masks", "segmented", "aligned"}
_DERIVED |= {"extracted", "extractedvein", "processed", "preprocessed", "enhanced"}
_SIDES = {"l", "r", "left", "right"}
_FINGERS = {"f", "finger", "thumb", "index", "fore", "middle", "ring", "little", "pinky"}
_MOST_SESSIONS, _DATE_DIGITS = 12, 6
# Nobody has more fingers, and few sets have more versions of each image.
_MOST_PARTS, _MOST_COPIES = 10, 4
_CROWDED_FOLDER = 60
_MOST = 0.8
_EXAMINED_FOLDERS = 200
_TOKEN = re.compile(r"[0-9]+|[^\W0-9_]+|.")


@dataclass(frozen=True)
class Suspicion:
    """With `certain`, grouping by folders is wrong."""

    finding: str
    pattern: str
    certain: bool


def suspicion_of(paths: Sequence[tuple[str, ...]]) -> Suspicion | None:
    """`paths` all have one depth: the folders below any wrapper, and then the file's stem."""
    levels = [sorted(set(level)) for level in zip(*(path[:-1] for path in paths), strict=True)]
    pieces, findings, unused = [], [], ["{person}", "{finger}", "{identity}"]
    # Whether every level below the persons says that it is a side or a finger.
    plain = True
    for place, names in enumerate(levels):
        is_top = "{person}" in unused
        piece, finding = _special_level(names, is_top=is_top)
        if not piece and is_top and place + 1 < len(levels) and 1 < len(names) <= _MOST_COPIES:
            below = {path[: place + 2] for path in paths}
            if len(below) > 2 * _MOST_PARTS * len(names):
                piece, finding = "*", "hold too many identities to be persons"
        if finding:
            findings.append(f"The folders {listed(names, 3)} {finding}.")
        elif len(names) == 1:
            piece = "*"
        elif not (piece or is_top):
            plain = plain and all(_words(name) & (_SIDES | _FINGERS) for name in names)
        pieces.append(piece or (unused.pop(0) if unused else "*"))
    certain = bool(findings)

    if "{finger}" in unused and "{person}" in pieces:
        place = pieces.index("{person}")
        if fields := _fields([levels[place]], has_person=False, are_files=False):
            pieces[place] = fields
            findings.append(
                f"Folders such as {listed(levels[place], 3)} may be several fingers or "
                f"sessions of one person."
            )
    stems = defaultdict(list)
    for path in paths:
        stems[path[:-1]].append(path[-1])
    folders, has_person = list(stems.values())[:_EXAMINED_FOLDERS], "{person}" not in unused
    last = "*"
    copies = [stem for stem in folders[0] if _words(stem) & _DERIVED]
    if 0 < len(copies) < len(folders[0]):
        original = _TOKEN.findall(next(stem for stem in folders[0] if stem not in copies))
        last = "".join("{sample:d}" if token.isdigit() else token for token in original)
        findings.append(f"Files such as {copies[0]} may be masks or crops of the others.")
    elif not any("{finger" in piece for piece in pieces) and (
        fields := _fields(folders, has_person=has_person, are_files=True)
    ):
        last = fields
        findings.append(
            f"Names such as {folders[0][0]} and {folders[0][-1]} may tell several "
            f"{'fingers or sessions' if has_person else 'identities'} apart within a folder."
        )
    elif not has_person and certain:
        last = "{person}_*"
    elif 1 < len(stems) <= _MOST_COPIES and median(map(len, folders)) > _CROWDED_FOLDER:
        findings.append(f"Only {len(stems)} folders hold all the images; they may be sessions.")
        pieces, last = ["{session}"], "{person}_*"
    if not (plain or findings):
        return Suspicion("", "/".join([*pieces[:-1], "{session}", last]), False)
    return Suspicion(" ".join(findings), "/".join([*pieces, last]), certain) if findings else None


def _words(name: str) -> set[str]:
    return {token.lower() for token in _TOKEN.findall(name)}


def _own_words(names: list[str]) -> list[set[str]]:
    """A word that all the folders share, as in p01_left and p02_left, does not tell them apart."""
    words = list(map(_words, names))
    shared = set.intersection(*words)
    return [each - shared for each in words]


def _session_of(name: str) -> str | None:
    """The number after a word such as "day", or else the whole name that has such a word."""
    tokens = [token.lower() for token in _TOKEN.findall(name) if token.isalnum()]
    numbers = (after for word, after in pairwise(tokens) if word in _SESSION and after.isdigit())
    return next(numbers, name if _SESSION.intersection(tokens) else None)


def _special_level(names: list[str], *, is_top: bool) -> tuple[str, str]:
    """The pattern's piece for folders that name nobody, and what they are; or nothing."""
    if not 1 < len(names) <= _MOST_SESSIONS:
        return "", ""
    words = _own_words(names)
    if len(set(map(_session_of, names)) - {None}) == len(names):
        return "{session}", "look like sessions"
    if all(each & _SPLIT for each in words) and len(names) <= _MOST_COPIES:
        return "*", "look like parts of a split"
    if any(each & _DERIVED for each in words) and len(names) <= _MOST_COPIES:
        best = min(
            range(len(names)), key=lambda n: (not words[n] & _RAW, bool(words[n] & _DERIVED))
        )
        return names[best], "look like versions of the same images"
    if len(names) == 2 and all(each and each <= _SIDES for each in words):
        return "{hand}", "look like sides, and not persons" * is_top
    return "", ""


def _fields(folders: list[list[str]], *, has_person: bool, are_files: bool) -> str | None:
    """A pattern for names in which a field takes the same few values again and again."""
    split = [[_TOKEN.findall(name) for name in names] for names in folders]
    shapes = Counter(_shape(tokens) for names in split for tokens in names)
    shape, count = shapes.most_common(1)[0]
    if count < _MOST * shapes.total():
        return None
    tables = [rows for names in split if (rows := [t for t in names if _shape(t) == shape])]
    columns = [
        [Counter(row[place] for row in rows) for rows in tables] for place in range(len(shape))
    ]
    varying = [p for p, each in enumerate(columns) if median(map(len, each)) > 1]
    repeating = [p for p in varying if median(each.total() / len(each) for each in columns[p]) >= 2]
    fields = {} if has_person or not repeating else {repeating.pop(0): "person"}
    parts = [place for place in repeating if _recurs(columns[place])]
    # The word before a number may say what it counts.
    words = [token.lower() for token in tables[0][0]]
    told = {
        place: "session" if words[place - 1] in _SESSION else "finger"
        for place in parts
        if place and words[place - 1] in _SESSION | _FINGERS
    }
    numbers = [place for place in parts if shape[place] == "0" and place not in told]
    # Among files, some field counts the samples: one that is no part, or else the last number.
    if are_files and numbers and numbers[-1] >= max(set(varying) - set(parts), default=0):
        parts.remove(numbers[-1])
    for place in parts:
        is_side = {value.lower() for value in columns[place][0]} <= _SIDES
        if (name := told.get(place, "hand" if is_side else "finger")) not in fields.values():
            fields[place] = name
    if len(varying) < 2 or len(fields) < (1 if are_files else 2):
        return None
    pieces = []
    for place, kind in enumerate(shape):
        constant = len(set().union(*columns[place])) == 1
        name = fields.get(place, "sample")
        pieces.append(tables[0][0][place] if constant else f"{{{name}{':d' * (kind == '0')}}}")
    return "".join(pieces)


def _shape(tokens: list[str]) -> tuple[str, ...]:
    return tuple("0" if token.isdigit() else "a" if token.isalpha() else token for token in tokens)


def _recurs(counts: list[Counter[str]]) -> bool:
    """Whether the folders share a few values, of which none all but fills them."""
    overall: Counter[str] = sum(counts, Counter())
    if all(value.isdigit() and len(value) >= _DATE_DIGITS for value in overall):
        return False
    few = len(overall) <= min(_MOST_PARTS, 2 * median(map(len, counts)))
    return few and max(overall.values()) < _MOST * overall.total()
