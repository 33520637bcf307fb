"""Patterns that say where a file's path names its person, finger and session."""

import re
from dataclasses import dataclass

from unbraid.support.errors import InputError, option

# Whichever of these a pattern has make up an identity, after the person.
IDENTITY_FIELDS = ("identity", "hand", "side", "eye", "palm", "finger")
_FIELDS = ("person", *IDENTITY_FIELDS, "session", "sample")
_LONGEST, _MOST_WILDCARDS = 300, 16

_FVUSM = "vein{person:d}_{finger:d}/{sample:d}"
_MMCBNU = "{person:d}/{hand:L|R}_{finger:Fore|Middle|Ring}/{sample:d}"
_VERA = "{person:d}-{sample:M|F}/{person}_{hand:L|R}_{sample:d}"
# Each layout's first pattern that matches anything is used, so raw frames go before crops.
LAYOUTS = {
    "sdumla": ("{person}/{hand:left|right}/{finger:thumb|index|middle|ring|little}_{sample:d}",),
    "utfvp": ("{person:d}/{person}_{finger:d}_{sample:d}_{sample:6}-{sample:d}",),
    "vera": (f"full/bf/{_VERA}", _VERA),
    "scut": ("{person:d}/{person}_{finger:1|2|3|4|5|6}_{session:1|2}_{sample:1}_{sample:1}",),
    "fvusm": (
        f"{{session}}_session/raw_data/{_FVUSM}",
        f"{{session}}_session/extractedvein/{_FVUSM}",
        _FVUSM,
    ),
    "mmcbnu": (f"Captured images/{_MMCBNU}", _MMCBNU),
    "hkpu": ("{person:d}/f{finger:d}/{session:d}/{person}_{sample:d}_f{finger}_{session}",),
    "casia": ("{person:d}_{hand:l|r}_{sample:460|630|700|850|940|WHT}_{sample:d}",),
    "tongji": ("session{session:d}/{person/20,palm/10:5}",),
}


@dataclass(frozen=True)
class Reading:
    """What one path says. `above` are the folders that the pattern did not reach."""

    above: str
    identity: str
    person: str | None
    session: str | None


class Pattern:
    """Matches the end of a path, in any letter case, with or without the file's ending."""

    def __init__(self, text: object) -> None:
        if not isinstance(text, str) or len(text) > _LONGEST:
            raise _malformed(f"is text of up to {_LONGEST} characters")
        self.text = text
        # Each field's group in the expression, and how many files in a row share a value.
        self._fields: dict[str, tuple[str, int]] = {}
        pieces = re.split(r"(\{[^{}]*\}|\*\*/|\*+)", text.replace("\\", "/").removeprefix("./"))
        if len(pieces) > 2 * _MOST_WILDCARDS + 1:
            raise _malformed(f"has up to {_MOST_WILDCARDS} fields and stars")
        body = "".join(map(self._expression, pieces))
        if not self._fields.keys() - {"session"}:
            raise _malformed("must say whose an image is")
        self._regex = re.compile(rf"(?P<above>(?:[^/]*/)*?){body}", re.IGNORECASE)

    def read(self, path: str) -> Reading | None:
        """None if `path` does not match."""
        match = self._regex.fullmatch(path.rpartition(".")[0]) or self._regex.fullmatch(path)
        if match is None:
            return None
        values = {
            name: str((int(match[group]) - 1) // run + 1) if run else match[group]
            for name, (group, run) in self._fields.items()
        }
        person = values.get("person")
        parts = [
            values[name] if name == "identity" else values[name].lower()
            for name in values
            if name in IDENTITY_FIELDS
        ]
        identity = "/".join(filter(None, [person, *parts]))
        return Reading(match["above"], identity, person, values.get("session"))

    def _expression(self, piece: str) -> str:
        if piece.startswith("*"):
            return "(?:[^/]*/)*" if piece == "**/" else "[^/]*?"
        if not re.fullmatch(r"\{.*\}", piece):
            if "{" in piece or "}" in piece:
                raise _malformed("has a brace without its partner")
            return re.escape(piece)
        names, _, form = piece[1:-1].partition(":")
        group = f"field{len(self._fields)}"
        for entry in names.lower().split(","):
            name, counted, run = (part.strip() for part in entry.partition("/"))
            if name not in _FIELDS or (counted and not re.fullmatch("[1-9][0-9]{0,5}", run)):
                raise _malformed(f"has no field {piece}")
            if name in self._fields:
                return f"(?P={self._fields[name][0]})"
            if name == "sample":
                return f"(?:{_form(form)})"
            self._fields[name] = group, int(run or 0)
        if "/" in names:
            return f"(?P<{group}>[0-9]{{{form if form.isdecimal() else '1,9'}}})"
        return f"(?P<{group}>{_form(form)})"


def _form(form: str) -> str:
    if form in ("", "d"):
        return "[0-9]+" if form else "[^/]+?"
    if re.fullmatch("[1-9][0-9]?", form):
        return f"[^/]{{{form}}}"
    return "|".join(map(re.escape, form.split("|")))


def _malformed(fault: str) -> InputError:
    return InputError(
        f"{option('pattern')} {fault}. An example is "
        f"{{person}}/{{person}}_{{finger}}_{{sample}}_*, "
        f"and the fields are {', '.join(_FIELDS)}."
    )
