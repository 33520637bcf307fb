"""Whether a set's folders plainly are its identities. If not, the user must say what they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from statistics import mode
from typing import NamedTuple

from unbraid.support.errors import option
from unbraid.support.text import listed

_SIDE = r"(?:left|right|l|r)[ _-]?(?:hand|palm|wrist|eye|iris|ear)?"
_FINGER = r"(?:thumb|index|fore|middle|ring|little|pinky|pinkie)(?:[ _-]?finger)?"
_A_SIDE = re.compile(rf"(?<![a-z]){_SIDE}(?![a-z])", re.I)
_NAMED_PART = re.compile(rf"(?<![a-z])(?:{_SIDE}{_FINGER}|{_SIDE}|{_FINGER})(?![a-z])", re.I)
_NUMBERED_FINGER = re.compile(r"(?<![a-z])(?:finger|f)[ _-]?[0-9]{1,2}(?![0-9a-z])", re.I)
# Words, also as in aliceLeft, and numbers too short to be a date or a time.
_FIELD = re.compile(r"[^\W0-9_](?:(?!(?<=[a-z])[A-Z])[^\W0-9_])*|(?<![0-9])[0-9]{1,5}(?![0-9])")
_SEPARATORS = " _-."
_NUMBERED_START = re.compile(r"\D*\d+(?=[ _.-]|$)")
_WORDS = re.compile(r"[^\W_](.*[^\W_])?")
_MEANINGS = {"finger": "fingers, palms or eyes", "session": "sessions or sensors"}
# So few folders may as well be sensors, sessions or copies as persons.
_FEW_FOLDERS, _CROWDED_FOLDER = 4, 60
_MOST_VALUES, _EXAMINED_FOLDERS = 20, 200

# What stands before a field, its value, and what stands after it.
_Split = tuple[str, str, str]


class _Field(NamedTuple):
    """A field of some names: its values, and what stands before and after it in one of them."""

    values: list[str]
    before: str
    after: str

    def pattern(self, before: str, after: str) -> str:
        """With {?} for the field, and these in place of the words on either side of it."""
        field = f"{{?:{'|'.join(self.values)}}}"
        return _WORDS.sub(before, self.before) + field + _WORDS.sub(after, self.after)


def ambiguity_of(folders: Sequence[tuple[str, ...]], stems: Sequence[str]) -> str | None:
    """What else the images' `folders`, all of one depth, and names may mean, with a pattern."""
    levels = [sorted(set(level)) for level in zip(*folders, strict=True)]
    tops, files = levels[0], defaultdict(list)
    for folder, stem in zip(folders, stems, strict=True):
        files[folder].append(stem)
    few, nested = len(tops) <= _FEW_FOLDERS, len(levels) > 1
    sides = len(tops) == 2 and len({_A_SIDE.sub("", name).lower() for name in tops}) == 1
    if nested and (sides or not _nested_in_parts(list(files), numbered=not few)):
        # Where no name recurs under two of many tops, as with videos, the tops are the persons.
        widest = max(levels, key=len)
        return _of_levels(levels, tops if not few and len(widest) == len(files) else widest)
    if fields := _recurring_fields(tops, _after, _before):
        field = min(fields, key=lambda each: len(each.values))
        same_start = all(name.startswith(field.before) for name in tops)
        words = ("*", "{person}") if same_start else ("{person}", "{identity}")
        return _either(field.values, field.pattern(*words) + "/*" * len(levels), *_MEANINGS)
    # Folders that begin with one of many numbers are one person's, whatever follows.
    starts = [found[0] for found in map(_NUMBERED_START.match, tops) if found]
    if _FEW_FOLDERS < len(set(starts)) < len(starts) == len(tops):
        shared = mode(starts)
        twins = [name for name, start in zip(tops, starts, strict=True) if start == shared]
        pattern = re.sub(r"^(\D*)\d+(.).*", r"\1{person:d}\2{?}", twins[-1])
        return _either(twins, pattern + "/*" * len(levels), *_MEANINGS)

    examined = list(files.values())[:_EXAMINED_FOLDERS]
    # Below a person's named fingers, a field of the files' names can only count sessions.
    fingers = any(re.search(f"{_FINGER}|finger", name, re.I) for x in levels[1:] for name in x)
    mixed = [x for x in examined if _tell_parts(x) or (not fingers and _recurring_fields(x))]
    mostly_mixed = 2 * len(mixed) > len(examined)
    crowded = len(tops) > 1 and min(map(len, examined)) > _CROWDED_FOLDER
    if few and (sides or crowded or mostly_mixed):
        return (
            f"But the names of files, such as {listed(examined[0], 3)}, may tell whose they are. "
            f"If so, give {option('pattern')} '{'{hand}' if sides else '**'}/{{person}}_*' or the "
            "like."
        )
    if not mostly_mixed:
        return None
    fields = _recurring_fields(mixed[0])
    name = fields[0].pattern("*", "*") if fields else "{?}_*"
    return _either(mixed[0], "{person}/" + "{hand}/" * nested + name, *_MEANINGS)


def _parts(name: str, *, numbered: bool = True) -> tuple[str, ...]:
    """The sides and fingers that `name` speaks of."""
    found = _NAMED_PART.findall(name) + (_NUMBERED_FINGER.findall(name) if numbered else [])
    return tuple(part.lower().rstrip(" _-") for part in found)


def _tell_parts(names: list[str]) -> bool:
    parts = set(map(_parts, names))
    return len(parts) > 1 and all(parts)


def _nested_in_parts(folders: list[tuple[str, ...]], *, numbered: bool) -> bool:
    """Whether, below the top, the folders beside each other are all different sides or fingers."""
    children = defaultdict(set)
    for folder in folders:
        for level in range(1, len(folder)):
            children[folder[:level]].add(folder[level])
    return all(
        _are_parts(names, parent[-1], numbered=numbered)
        for parent, names in children.items()
        if len(names) > 1
    )


def _are_parts(names: set[str], parent: str, *, numbered: bool) -> bool:
    """Not so left_camera, which says more, or left, middle and right, which are views."""
    rests = [_NUMBERED_FINGER.sub("", _NAMED_PART.sub("", name)) for name in names]
    return (
        len({_parts(name, numbered=numbered) for name in names} - {()}) == len(names)
        and len({re.search(_FINGER, name, re.I) is None for name in names}) == 1
        and not any(char.isalpha() for rest in rests for char in rest.replace(parent, ""))
    )


def _recurring_fields(names: list[str], *cuts: Callable[..., _Split]) -> list[_Field]:
    """Fields whose few values most `names` combine with the rest, as L and R are in 007_L.

    A field is one word or number, or what any of the further `cuts` takes beside one.
    """
    matches = [list(_FIELD.finditer(name)) for name in names]
    count, found = max(map(len, matches)), []
    # From either end, since some names may have more words than others.
    for cut, place in product((_at, *cuts), (*range(count), *range(-count, 0))):
        # A name without the field, as 1 is beside 1_mask, has an empty value.
        splits = [
            cut(name, *each[place].span()) if -len(each) <= place < len(each) else (name, "", "")
            for name, each in zip(names, matches, strict=True)
        ]
        pairs = [(value, (before + after).strip(_SEPARATORS)) for before, value, after in splits]
        values, rests = Counter(value for value, _ in pairs), Counter(rest for _, rest in pairs)
        crossed = sum(values[value] > 1 and rests[rest] > 1 for value, rest in pairs)
        if 2 * crossed > len(names) and len(values) <= _MOST_VALUES:
            found.append(_Field(sorted(values), splits[0][0], splits[0][2]))
    return found


def _at(name: str, start: int, end: int) -> _Split:
    return name[:start], name[start:end], name[end:]


def _after(name: str, _: int, end: int) -> _Split:
    """All that follows a word may be one field, as in ann_2019-03-01."""
    return _at(name, len(name) - len(name[end:].lstrip(_SEPARATORS)), len(name))


def _before(name: str, start: int, _: int) -> _Split:
    return _at(name, 0, len(name[:start].rstrip(_SEPARATORS)))


def _of_levels(levels: list[list[str]], persons: list[str]) -> str:
    part_fields = iter(("{hand}", "{identity}"))
    pieces, unknown = [], list[str]()
    for names in levels:
        if names is persons:
            pieces.append("{person}")
        elif _tell_parts(names) and _are_parts(set(names), "", numbered=True):
            pieces.append(next(part_fields, "*"))
        elif len(names) > 1 and not unknown:
            pieces.append("{?}")
            unknown = names
        else:
            pieces.append("*")
    if not unknown:
        return f"Say what they mean: give {option('pattern')} '{'/'.join(pieces)}/*' or the like."
    return _either(unknown, "/".join(pieces) + "/*", "session", "finger")


def _either(names: list[str], pattern: str, *fields: str) -> str:
    """Advice for each of two `fields` that the {?} of `pattern` may be."""
    first, second = (pattern.replace("{?", "{" + field) for field in fields)
    return (
        f"If {listed(names, 4)} stand for {_MEANINGS[fields[0]]}, give {option('pattern')} "
        f"'{first}' or the like; if for {_MEANINGS[fields[1]]}, '{second}'. Of copies, such as raw "
        "and cropped ones, name one in the pattern. If file names tell the session, say so "
        "too, as in {session}_*."
    )
