"""What the name of a column or an array says that it holds."""

import re
from collections.abc import Iterable
from enum import Enum


class Role(Enum):
    IDENTITY = "identity"
    # A person is the label where nothing finer is given, and else the group.
    PERSON = "person"
    GROUP = "group"
    SESSION = "session"
    # Either an identity or a sample's own name; repeats tell which.
    ID = "id"
    SAMPLE = "sample"


_WORDS = {
    Role.IDENTITY: "label identity identitie subject speaker spk class classe target user client "
    "participant finger utt2spk",
    Role.PERSON: "person",
    Role.GROUP: "group",
    Role.SESSION: "session",
    Role.ID: "id name",
    Role.SAMPLE: "index idx row no sample image img file path filepath imagepath utt utterance "
    "key frame level0 indexlevel0 unnamed0 unnamed01",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_FILLER = re.compile(r"(?<=.)(id|no|nr|num|number|name|index|idx|code)s?$")
_EMBEDDING = re.compile(
    r"(face|speaker|voice)?(embedding|emb|encoding|descriptor|[xd]?vector|template|representation|feature|feat)s?"
)
_REPEAT = re.compile(r" \(\d+\)$")


def plain(name: str) -> str:
    """The name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def role_of(name: str) -> Role | None:
    """`Subject ID`, `labels` and `speaker_name` have a role; `id_17` and `f3` have none."""
    word = plain(_REPEAT.sub("", name))
    for stem in (word, _FILLER.sub("", word)):
        if role := _ROLES.get(stem) or _ROLES.get(stem.removesuffix("s")):
            return role
    return Role.IDENTITY if word.endswith(("label", "labels")) else None


def role_of_array(name: str) -> Role | None:
    """As `role_of`, also for `train/labels`, `y_test` and `LFW_label_10`."""
    last = name.rpartition("/")[2]
    words = set(re.split(r"[\W_]+", last.casefold()))
    if words & {"y", "label", "labels"}:
        return Role.IDENTITY
    if "sessions" in words:
        return Role.SESSION
    return Role.GROUP if "groups" in words else role_of(last)


def names_embedding(name: str) -> bool:
    return bool(_EMBEDDING.fullmatch(plain(name)))


def stem_of(name: str) -> str:
    """What `f0` and `f17` have in common."""
    return re.sub(r"\d+", "#", name)


def find(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, or else the only one that differs from it in case or spacing."""
    alike = [name for name in names if plain(name) == plain(wanted)]
    if wanted in alike:
        return wanted
    # Without its punctuation, -1 would name the column 1.
    if not any(map(str.isalpha, wanted)):
        return None
    return alike[0] if len(alike) == 1 else None


def distinct_names(names: Iterable[object]) -> list[str]:
    """Column names as text. A blank one is named as pandas does, and a repeat gets a number."""
    counts: dict[str, int] = {}
    distinct = []
    for place, given in enumerate(names):
        name = str(given).strip() or f"Unnamed: {place}"
        counts[name] = counts.get(name, 0) + 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return distinct
