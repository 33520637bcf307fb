"""An assessment's tables for a paper: as LaTeX, and each as CSV."""

from dataclasses import asdict, replace

import pandas as pd

from unbraid.report.assessment import page
from unbraid.report.latex import latex_tables
from unbraid.studies.assess.result import Assessment
from unbraid.studies.result import split_intervals

_HEADLINE = (
    *("key_bits", "frr", "frr_interval", "far"),
    *("security_bits", "security_interval", "cheapest_attack", "extrapolated"),
)


def latex(result: Assessment) -> str:
    """Every table of the report."""
    return latex_tables(
        replace(table, caption=": ".join(filter(None, [section.title, table.caption])))
        for section in page(result).sections
        for table in section.tables
    )


def csv_tables(result: Assessment) -> dict[str, str]:
    """By name. A table with no row is left out."""
    headline = {name: getattr(result, name) for name in _HEADLINE}
    headline["failure_to_enrol"] = result.failure_to_enrol.rate
    headline["failure_to_acquire"] = result.failure_to_acquire.rate
    holdings = result.several_records.holdings if result.several_records else ()
    tables = {
        "scheme": [headline],
        "error_rates": result.to_frame().reset_index().to_dict("records"),
        "attacks": list(map(asdict, result.attacks)),
        "several_records": list(map(asdict, holdings)),
        "baselines": list(map(asdict, result.baselines)),
    }
    return {
        name: pd.DataFrame(map(split_intervals, rows)).to_csv(
            index=False, float_format="%.6g", lineterminator="\n"
        )
        for name, rows in tables.items()
        if rows
    }
