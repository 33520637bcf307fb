"""The audit's report."""

import numpy as np

from unbraid.recognition.evaluation import Recognition
from unbraid.report.audit.charts import evidence_chart, heat_map, pair_plots, score_chart
from unbraid.report.charts import PROTOCOL_NAMES, det_chart, ndc_chart
from unbraid.report.intervals import eer_within
from unbraid.report.page import Fact, Page, Section, Table
from unbraid.report.wording import NEC_MEANING, people_text
from unbraid.studies.audit.result import AuditResult
from unbraid.support.text import counted

_SHOWN = 6
_NULL_NOTES = {
    "grouped": "allows for repeated samples of an identity",
    "gamma": "the paper's; takes rows to be independent",
    "permutation": "moves whole identities or persons",
}


def page(result: AuditResult) -> Page:
    sections = [_independence(result), _worst(result)]
    if result.recognition is not None:
        sections.append(_recognition(result.recognition))
    if result.protocols:
        sections.append(_protocols(result.protocols))
    sections.append(_method(result))
    advice = "Next, `unbraid compare` tries ways to reduce dependence, and `decorrelate` fits one."
    summary = Section("", _key_facts(result))
    return Page("Dependence audit", result.verdict, summary, sections, result.warnings, advice)


def _key_facts(result: AuditResult) -> list[Fact]:
    worst, names = result.worst_pairs[0], result.feature_names
    components = f"{result.effective_dimension.components_99:,} of {result.n_features:,}"
    return [
        Fact("NEC", f"{result.nec:.3f} (ideal {result.ideal.nec:.3f})", NEC_MEANING),
        Fact(
            "NMCS",
            f"{result.nmcs:.3f}",
            f"{counted(result.clique.size, 'feature')} found with no dependent pair",
        ),
        *(
            Fact(f"EER, {PROTOCOL_NAMES[name].lower()}", eer_within(found))
            for name, found in result.protocols.items()
        ),
        Fact("Dimension", components, "so many directions hold 99% of the variance"),
        Fact(
            "Worst pair",
            f"{names[worst.first]} and {names[worst.second]}",
            f"dependence {worst.effect_size:z.2f}, where 1 is a copy",
        ),
        Fact("Data", counted(result.n_samples, "sample"), _people(result)),
    ]


def _independence(result: AuditResult) -> Section:
    clique, ideal, dimension = result.clique, result.ideal, result.effective_dimension
    proof = "proven largest" if clique.proven else f"not proven, at most {clique.upper_bound:,}"
    facts = [
        Fact(
            "NEC",
            f"{result.nec:.3f}",
            f"share of pairs with no dependence detected; ideal {ideal.nec:.3f}",
        ),
        Fact(
            "NMCS",
            f"{result.nmcs:.3f}",
            f"a clique of {clique.size:,} ({proof}); ideal about {ideal.clique_size:,}",
        ),
        Fact(
            "NDC",
            f"{result.ndc[-1]:.2f} to {result.ndc[0]:.2f}",
            f"worst to best feature; ideal {ideal.ndc[-1]:.2f} to {ideal.ndc[0]:.2f}",
        ),
        Fact(
            "Mean effect size",
            f"{result.mean_effect_size:z.4f}",
            "normalised HSIC: 0 for independent features, 1 for copies",
        ),
        Fact(
            "Effective dimension",
            f"{dimension.participation_ratio:.1f}",
            f"participation ratio; {dimension.components_99:,} components hold 99% of the variance",
        ),
    ]
    return Section(
        "Independence",
        facts,
        charts=[heat_map(result), ndc_chart({"these features": result.ndc}, ideal.ndc)],
        text="A test can only fail to detect dependence, and finds less with fewer identities or "
        "more noise. A clique is independent pair by pair, which does not make it so jointly.",
    )


def _worst(result: AuditResult) -> Section:
    names = result.feature_names
    pairs = Table(
        "Pairs",
        ["Features", "Effect size", "p-value", "Dependent"],
        [
            [
                f"{names[pair.first]} and {names[pair.second]}",
                f"{pair.effect_size:z.3f}",
                f"{pair.p_value:.2g}" if pair.p_value >= 1e-12 else "< 1e-12",
                "yes" if pair.dependent else "not detected",
            ]
            for pair in result.worst_pairs[:_SHOWN]
        ],
    )
    features = Table(
        "Features",
        ["Feature", "Mean effect size", "NDC", "Evidence centrality"],
        [
            [
                names[column],
                f"{result.feature_effect_size[column]:z.4f}",
                f"{result.degree_centrality[column]:.3f}",
                f"{result.evidence_centrality[column]:z.3f}",
            ]
            for column in result.worst_features[:_SHOWN]
        ],
    )
    return Section(
        "Most dependent",
        tables=[pairs, features],
        charts=[pair_plots(result), evidence_chart(result)],
        text="Evidence centrality weighs each pair by its distance from the threshold: about 0.4 "
        f"if independent, −1 for copies. Mean here: {np.nanmean(result.evidence_centrality):z.2f}.",
    )


def _recognition(found: Recognition) -> Section:
    facts = [Fact("EER", eer_within(found), f"cosine threshold {found.eer_threshold:.3f}")]
    facts += [
        Fact(f"FRR at FAR {100 * far:g}%", f"{frr:.2%}") for far, frr in found.frr_at_far.items()
    ]
    return Section(
        "Recognition",
        facts,
        charts=[det_chart({"cosine score": (found.det_far, found.det_frr)}), score_chart(found)],
        text=f"From {'a random sample of' if found.sampled else 'all'} pairs: "
        f"{found.n_genuine:,} genuine and {found.n_impostor:,} impostor. {found.eer_definition}",
    )


def _protocols(found: dict[str, Recognition]) -> Section:
    rows = [
        [PROTOCOL_NAMES[name], eer_within(each), f"{each.n_genuine:,}", f"{each.n_impostor:,}"]
        for name, each in found.items()
    ]
    curves = {PROTOCOL_NAMES[name]: (each.det_far, each.det_frr) for name, each in found.items()}
    table = Table("", ["Pairs", "EER (95% interval)", "Genuine", "Impostor"], rows)
    return Section("Recognition by protocol", tables=[table], charts=[det_chart(curves)])


def _people(result: AuditResult) -> str:
    if result.n_identities is None:
        return "no labels: every row is taken to be another person"
    return people_text(result.n_identities, result.n_groups or result.n_identities)


def _method(result: AuditResult) -> Section:
    runs = f"; {result.permutations} times, seed {result.random_state}"
    level = (
        "for each pair"
        if result.fdr is None
        else f"set by a false discovery rate of {result.fdr:g}"
    )
    facts = [
        Fact("Data", f"{result.n_samples:,} × {result.n_features:,}", _people(result)),
        Fact("Null", result.null, _NULL_NOTES[result.null] + (runs if result.permutations else "")),
        Fact("Level α", f"{result.level:.3g}", level),
    ]
    return Section("Data and test", facts)
