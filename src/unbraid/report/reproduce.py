"""The paper's Tables 1-3 with our values beside its own, and Figures 3-5."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from unbraid.report import compare
from unbraid.report.intervals import bits_within, eer_within
from unbraid.report.latex import latex_tables
from unbraid.report.page import Fact, Page, Section, Table
from unbraid.report.wording import EER_MEANING, NEC_MEANING, key_text, method_name, side_text
from unbraid.studies.reproduce.fingers import FRR, FingerRow
from unbraid.studies.reproduce.paper import METHODS, NETWORKS, PUBLISHED
from unbraid.studies.reproduce.study import Network, Reproduction


def page(result: Reproduction) -> Page:
    sections = [_protocol(result)]
    for name, network in result.networks.items():
        sections += _sections(result, name, network)
    if result.finger_vein is not None:
        text = (
            "No training: calibrated on the training half, and measured on the other. The EER is "
            "over all pairs of single captures. Figures from one sitting are optimistic."
        )
        sections.append(Section("The finger-vein extractor", tables=_fingers(result), text=text))
    verdict = " ".join(_verdict(name, network) for name, network in result.networks.items())
    advice = "The HTML report has the paper's tables and figures, beside ours."
    title = "Reproduction of Musto et al. (2022)"
    return Page(title, verdict, _summary(result), sections, result.warnings, advice)


def _summary(result: Reproduction) -> Section:
    facts = [Fact("NEC", NEC_MEANING), EER_MEANING]
    if (row := result.finger_vein) is not None:
        key = f"a {row.key_bits}-bit key, which protects at most {_protected(row, ' bits')}"
        eer = eer_within(row)
        facts.insert(0, Fact("finger-vein", f"EER {eer}", key if row.key_bits else "no key"))
    lines = []
    for name, network in result.networks.items():
        prefix = f"{_title(name)}, " if len(result.networks) > 1 else ""
        for method in METHODS:
            ours = network.comparison.rows[method]
            theirs = [PUBLISHED[source][method] for source in _sources(name)]
            necs = f"{ours.paper.nec:.3f}", ", ".join(f"{each.nec:.3f}" for each in theirs)
            eers = eer_within(ours.recognition), ", ".join(f"{each.eer:.2%}" for each in theirs)
            lines.append([prefix + method_name(method), *necs, *eers])
    caption = f"The published values are for {' and '.join(NETWORKS.values())}."
    is_the_papers = result.networks.keys() <= NETWORKS.keys()
    header = ["Method", "NEC", "Published", "EER", "Published"]
    return Section("", facts, [Table("" if is_the_papers else caption, header, lines)])


def _protected(row: FingerRow, unit: str = "") -> str:
    return bits_within(row.guessing_bits, (row.guessing_low or 0, row.guessing_high or 0), unit)


def latex(result: Reproduction) -> str:
    """Every table of the report."""
    tables = [
        replace(table, caption=f"{_title(name)}. {table.caption}")
        for name, network in result.networks.items()
        for table in (*_tables(result, name, network), *compare.tables(network.comparison))
    ]
    return latex_tables([*tables, *_fingers(result)])


def _fingers(result: Reproduction) -> list[Table]:
    if (row := result.finger_vein) is None:
        return []
    cells = {
        "": "finger-vein",
        "Width": str(row.width),
        "NEC, paper": f"{row.nec_paper:.3f}",
        "NEC, grouped": f"{row.nec_grouped:.3f}",
        "EER": eer_within(row),
        "Without the search": f"{row.eer_without_search:.2%}",
        f"Key at {FRR:.0%} FRR": key_text(row.key_bits),
        "Guessing cost": _protected(row),
    }
    return [Table("Ridge maps with the pose search", list(cells), [list(cells.values())])]


def _protocol(result: Reproduction) -> Section:
    comparison = next(iter(result.networks.values())).comparison
    facts = [
        Fact("Trained on", side_text(comparison.fitting), _span(result.training_persons)),
        Fact("Tested on", side_text(comparison.measuring), _span(result.test_persons)),
        Fact("Layout", result.layout),
    ]
    return Section("Protocol", facts)


def _sections(result: Reproduction, name: str, network: Network) -> list[Section]:
    comparison, recipe = network.comparison, network.recipe
    ndc_paper, ndc_grouped, det, capacity = compare.charts(comparison)
    facts = [
        Fact("Backbone", recipe.backbone, f"{recipe.epochs} epochs, {recipe.width:,} features"),
        Fact("ICA's width", str(comparison.rows["ica"].width), "the paper does not give its own"),
        Fact("Order by NEC, ours", _order(_necs(network))),
        *(
            Fact(f"Published, {NETWORKS[source]}", _order(_published(source, "nec")))
            for source in _sources(name)
        ),
    ]
    figures = [
        replace(chart, caption=f"Figure {number}. {chart.caption}")
        for number, chart in enumerate((ndc_paper, det, capacity), 3)
    ]
    return [
        Section(
            f"{_title(name)}: beside the paper",
            facts,
            _tables(result, name, network),
            figures,
            "As in the paper, these tests take rows as independent. Repeat images make them find "
            "dependence that is not there, and added noise hides it; the next section allows for "
            "both. The paper's NMCS is a clique's size; ≥ marks one not proven the largest.",
        ),
        Section(
            f"{_title(name)}: beyond the paper",
            tables=compare.tables(comparison),
            charts=[ndc_grouped],
            text=f"Independent features score a grouped NEC of {1 - comparison.protocol.alpha:g}. "
            "Keys are calibrated here on the persons that the network was trained on, whose "
            "images agree too well. Key length is not security: see `unbraid assess`.",
        ),
    ]


def _tables(result: Reproduction, name: str, network: Network) -> list[Table]:
    rows = network.comparison.rows
    header = ["", *map(method_name, METHODS)]

    def line(title: str, cells: Mapping[str, Any], shown: Callable[[Any], str]) -> list[str]:
        return [title, *(shown(cells[method]) for method in METHODS)]

    def published(title: str, figure: str, shown: Callable[[Any], str]) -> list[list[str]]:
        return [
            line(f"{title}, published {NETWORKS[source]}", _published(source, figure), shown)
            for source in _sources(name)
        ]

    def percent(rate: float) -> str:
        return f"{100 * rate:.3f}"

    cliques = {method: compare.clique_size(row.paper) for method, row in rows.items()}
    independence = [
        line("Width, ours", {method: row.width for method, row in rows.items()}, str),
        line("NEC, ours", _necs(network), "{:.3f}".format),
        *published("NEC", "nec", "{:.3f}".format),
        line("NMCS, ours", cliques, str),
        *published("NMCS", "clique_size", str),
    ]
    pairs = "sampled" if rows["baseline"].recognition.sampled else "all"
    recognition = [
        line(f"EER, ours, {pairs} pairs", {m: r.recognition.eer for m, r in rows.items()}, percent),
        line("EER, ours, authors' counts", network.authors_eer, percent),
        *published("EER", "eer", percent),
    ]
    counts = "{:,} genuine, {:,} impostor".format(*result.authors_pairs)
    return [
        Table("Tables 1 and 2: independence under the paper's test", header, independence),
        Table(f"Table 3: EER (%). The authors' counts of pairs: {counts}", header, recognition),
    ]


def _verdict(name: str, network: Network) -> str:
    necs, rows = _necs(network), network.comparison.rows
    best = max(necs, key=necs.__getitem__)
    return (
        f"{_title(name)}: under the paper's test {method_name(best)} has the highest NEC, "
        f"{necs[best]:.3f}, at EER {eer_within(rows[best].recognition)}. "
        f"In the paper, DeCov has the highest{' too' if best == 'decov' else ''}."
    )


def _necs(network: Network) -> dict[str, float]:
    return {method: network.comparison.rows[method].paper.nec for method in METHODS}


def _published(source: str, figure: str) -> dict[str, float]:
    return {method: getattr(values, figure) for method, values in PUBLISHED[source].items()}


def _sources(name: str) -> list[str]:
    """The paper's networks to show beside one of ours."""
    return [name] if name in NETWORKS else list(NETWORKS)


def _order(necs: Mapping[str, float]) -> str:
    return ", ".join(map(method_name, sorted(necs, key=lambda method: -necs[method])))


def _title(name: str) -> str:
    return NETWORKS.get(name, f"The {name} preset")


def _span(persons: Sequence[str]) -> str:
    return f"persons {persons[0]} to {persons[-1]}"
