"""The demo's summary: one section for each step."""

from unbraid.report import assessment
from unbraid.report.audit.charts import heat_map
from unbraid.report.charts import ndc_chart
from unbraid.report.page import Fact, Page, Section
from unbraid.studies.audit.result import AuditResult
from unbraid.studies.demo.study import Demonstration


def page(result: Demonstration) -> Page:
    before, after, fingers = result.audit, result.transformed_audit, result.fingers
    curves = {"as they come": before.ndc, "decorrelated": after.ndc}
    outcomes = {True: "got the same key back", False: "no match"}
    binding = [
        Fact("Enrolled", f"a {result.assessment.key_bits}-bit key", "from three samples"),
        Fact("The owner", outcomes[result.owner_got_key], "with fresh samples"),
        Fact("A stranger", outcomes[result.stranger_got_key]),
    ]
    sections = [
        Section("1. Audit", _facts(before), charts=[heat_map(before)], text=before.verdict),
        Section(
            "2. Decorrelate",
            _facts(after),
            charts=[ndc_chart(curves, before.ideal.ndc)],
            text=after.verdict,
        ),
        Section("3. Bind a key", binding),
        Section("4. Assess", text=assessment.verdict(result.assessment)),
        Section(
            "5. From finger images to a key, in a store",
            [
                Fact(
                    "Enrolled", f"a {fingers.calibration.scheme.key_bits}-bit key", "three frames"
                ),
                Fact("The owner", outcomes[fingers.owner_got_key], "with two fresh frames"),
                Fact("A stranger", outcomes[fingers.stranger_got_key]),
                Fact(
                    "A fourth guess", "had to wait" if fingers.stranger_was_locked else "was tried"
                ),
                Fact("The recovery code", outcomes[fingers.code_got_key]),
                Fact("An empty frame", "refused" if fingers.refusal else "no match"),
            ],
            text="The frames are synthetic, from a simulated sensor.",
        ),
    ]
    verdict = f"A tour on {result.source}: these figures say nothing of any real biometric."
    return Page("unbraid demo", verdict, sections)


def _facts(found: AuditResult) -> list[Fact]:
    facts = [
        Fact("Features", f"{found.n_features}", f"on {found.n_identities} unseen identities"),
        Fact("NEC", f"{found.nec:.3f}", f"ideal {found.ideal.nec:.3f}"),
    ]
    if found.recognition is not None:
        facts.append(Fact("EER", f"{found.recognition.eer:.2%}"))
    return facts
