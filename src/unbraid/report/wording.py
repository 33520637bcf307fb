"""Words that several reports share."""

from unbraid.report.page import Fact
from unbraid.studies.compare.result import BASELINE, NOISE, Side
from unbraid.support.text import counted

NEC_MEANING = "the share of feature pairs with no dependence detected"
EER_MEANING = Fact("EER", "the equal error rate of recognition", "lower is better")
_METHOD_NAMES = {
    BASELINE: "Baseline",
    "select": "Selection",
    "linear": "Linear",
    "decov": "DeCov",
    NOISE: "Added noise",
    **{name: name.upper() for name in ("pca", "ica", "kld", "srip", "hsic")},
}


def nec_meaning(ideal: float) -> Fact:
    return Fact("NEC", NEC_MEANING, f"ideal {ideal:.3f}")


def method_name(method: str) -> str:
    return _METHOD_NAMES.get(method, method)


def key_text(bits: int | None) -> str:
    if bits is None:
        return "n/a"
    return f"{bits} bits" if bits else "none"


def people_text(identities: int, persons: int) -> str:
    owners = "" if persons == identities else f" of {counted(persons, 'person')}"
    return counted(identities, "identity", "identities") + owners


def side_text(side: Side) -> str:
    return f"{people_text(side.identities, side.persons)}, {counted(side.samples, 'row')}"


def joint_fact(p_value: float, alpha: float) -> Fact:
    found = "dependence detected" if p_value <= alpha else "no dependence detected"
    return Fact("Joint test of the selection", f"p = {p_value:.3f}", f"{found}; unseen identities")
