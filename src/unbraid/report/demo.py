"""The demo's summary: one section for each step."""

from unbraid.report import assessment
from unbraid.report.audit.charts import heat_map
from unbraid.report.charts import ndc_chart
from unbraid.report.intervals import bits_within, eer_within, share_within
from unbraid.report.page import Fact, Page, Section
from unbraid.studies.audit.result import AuditResult
from unbraid.studies.demo.study import Demonstration

_OUTCOMES = {True: "got the same key back", False: "no match"}


def page(result: Demonstration) -> Page:
    before, after, found = result.audit, result.transformed_audit, result.assessment
    fingers, calibrated = result.fingers, result.fingers.calibration
    finger_bits = calibrated.scheme.key_bits
    estimate = calibrated.protections[finger_bits]
    protected = bits_within(found.security_bits, found.security_interval, " bits")
    finger_protected = bits_within(estimate.bits, estimate.interval, " bits")
    binding = [
        Fact("Enrolled", f"a {found.key_bits}-bit key, which protects at most {protected}"),
        Fact("The owner", _OUTCOMES[result.owner_got_key]),
        Fact("A stranger", _OUTCOMES[result.stranger_got_key]),
    ]
    in_a_store = [
        Fact("Enrolled", f"a {finger_bits}-bit key, which protects about {finger_protected}"),
        Fact("The owner", _OUTCOMES[fingers.owner_got_key]),
        Fact("A stranger", _OUTCOMES[fingers.stranger_got_key]),
        Fact("A fourth guess", "had to wait" if fingers.stranger_was_locked else "was tried"),
        Fact("The recovery code", _OUTCOMES[fingers.code_got_key]),
        Fact("An empty frame", "refused" if fingers.refusal else "no match"),
    ]
    curves = ndc_chart({"as they come": before.ndc, "decorrelated": after.ndc}, before.ideal.ndc)
    sections = [
        Section("1. Audit", _facts(before), charts=[heat_map(before)], text=before.verdict),
        Section("2. Decorrelate", _facts(after), charts=[curves], text=after.verdict),
        Section("3. Bind a key", binding),
        Section("4. Assess", text=assessment.verdict(found)),
        Section("5. From synthetic finger images to a key, in a store", in_a_store),
    ]
    rejected = share_within(found.frr, found.frr_interval)
    steps = [
        Fact("1. Audit", f"{before.nec:.1%} of feature pairs show no dependence"),
        Fact("2. Decorrelate", f"{after.nec:.1%} do now, and {after.ideal.nec:.1%} is ideal"),
        *_step("3. Bind a key", binding),
        Fact("4. Assess", f"{rejected} of genuine attempts are rejected"),
        *_step("5. Fingers", in_a_store),
    ]
    verdict = f"A tour on {result.source}: these figures say nothing of any real biometric."
    return Page("unbraid demo", verdict, Section("", steps), sections)


def _step(title: str, facts: list[Fact]) -> list[Fact]:
    """The title beside the first fact, and the others indented below."""
    first, *others = facts
    return [Fact(title, first.value), *(Fact(f"   {each.name}", each.value) for each in others)]


def _facts(found: AuditResult) -> list[Fact]:
    facts = [
        Fact("Features", f"{found.n_features}", f"on {found.n_identities} unseen identities"),
        Fact("NEC", f"{found.nec:.3f}", f"ideal {found.ideal.nec:.3f}"),
    ]
    if found.recognition is not None:
        facts.append(Fact("EER", eer_within(found.recognition)))
    return facts
