"""What a reader must know before trusting an audit's figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from unbraid.data.templates import Templates
from unbraid.independence.hsic.pairwise import PairTests
from unbraid.independence.hsic.trust import LEAST_MOVABLE_SHARE, SPARSEST, Caveats
from unbraid.recognition.evaluation import Recognition
from unbraid.support.arrays import Indices
from unbraid.support.text import counted, listed

MIN_TRUSTED_IDENTITIES = 30
_FEWEST_EFFECTIVE_UNITS = 6


def has_too_few(caveats: Caveats) -> bool:
    """Whether so few independent units bear on the test that passing it means little."""
    units = min(caveats.effective_units, caveats.units * caveats.movable_share)
    return units < MIN_TRUSTED_IDENTITIES - 1e-6


def audit_warnings(
    templates: Templates,
    tests: PairTests,
    duplicates: Indices,
    recognition: Recognition | None,
) -> Iterator[str]:
    yield from templates.notes
    yield from _of_the_sample(templates, tests)
    yield from _of_the_features(templates.feature_names, tests)
    if len(duplicates):
        yield (
            f"{counted(len(duplicates), 'duplicate row')} (each equal to an earlier one), at index "
            f"{listed(duplicates.tolist())}. Duplicates look like dependence and flatter the EER."
        )
    if templates.labels is not None and recognition is None:
        yield "No recognition figures: they need two identities, and two samples of one of them."
    if recognition is not None and recognition.n_zero_vectors:
        yield f"All zeros, and so scored 0: {counted(recognition.n_zero_vectors, 'row')}."


def _of_the_sample(templates: Templates, tests: PairTests) -> Iterator[str]:
    caveats = tests.caveats
    units = (
        "persons" if templates.groups is not None else "identities" if caveats.repeats else "rows"
    )
    if tests.null == "gamma" and caveats.repeats:
        yield (
            "Labels repeat, but the gamma null takes every row to be independent, so it calls "
            "independent features dependent. Use the grouped null, unless you are comparing with "
            "the paper."
        )
    if has_too_few(caveats):
        uneven = caveats.effective_units < 0.9 * caveats.units
        worth = f", so uneven that they count as {caveats.effective_units:.0f}" if uneven else ""
        yield (
            f"Too few {units} to detect much ({caveats.units:,}{worth}): only strong dependence "
            f"can show, so a high NEC means little. Aim for well over {MIN_TRUSTED_IDENTITIES}."
        )
    if tests.null == "gamma" and not caveats.repeats and has_too_few(caveats):
        yield "With so few rows the gamma null also fails too many independent pairs."
    if tests.null == "grouped" and caveats.effective_units < _FEWEST_EFFECTIVE_UNITS:
        yield (
            f"The grouped null cannot be trusted when a handful of {units} hold most rows. "
            "Add more of them, or drop rows from the largest."
        )
    if caveats.movable_share < LEAST_MOVABLE_SHARE:
        yield (
            f"The permutation null swaps only {units} of equal size, and can move just "
            f"{caveats.movable_share:.0%} of these rows, so it detects little. "
            "Use the grouped null."
        )
    identities = caveats.units if templates.labels is None else len(np.unique(templates.labels))
    if identities < (varying := int(tests.active.sum())):
        what = "rows" if templates.labels is None else "identities"
        yield (
            f"Fewer {what} ({identities:,}) than features ({varying:,}): the features may be "
            "jointly dependent in ways that this sample cannot show, and the effective dimension "
            "is an underestimate."
        )


def _of_the_features(names: Sequence[str], tests: PairTests) -> Iterator[str]:
    def named(columns: Sequence[int], kind: str) -> str:
        return f"{counted(len(columns), kind + ' feature')} ({listed([names[c] for c in columns])})"

    caveats = tests.caveats
    if constant := np.flatnonzero(~tests.active).tolist():
        yield f"{named(constant, 'constant')}: no edges, and left out of NEC, NMCS and NDC."
    unreliable = (
        f"The {tests.null} null cannot be trusted there, so those p-values are unreliable. "
        "The permutation null is exact."
    )
    if tests.null != "permutation" and caveats.sparse:
        yield (
            f"{named(caveats.sparse, 'very sparse')}, with one value in over {SPARSEST:.0%} of "
            f"rows. {unreliable}"
        )
    if tests.null != "permutation" and caveats.heavy_tailed:
        yield f"{named(caveats.heavy_tailed, 'very heavy-tailed')}. {unreliable}"
    if caveats.truncated:
        yield (
            f"{named(caveats.truncated, 'very wide-ranging')}: HSIC leaves out the rarest "
            "values. Take logarithms or ranks first."
        )
