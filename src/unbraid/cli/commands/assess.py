"""`unbraid assess`."""

import math
from typing import Annotated

from typer import Option

from unbraid.cli.options.common import Force, Scheduler, Seed, close_gate
from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import SchemeFile, Traits
from unbraid.cli.options.protocols import Protocols
from unbraid.cli.options.reports import Reports, Tables
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError


def assess(
    scheme_file: SchemeFile,
    traits: Traits,
    reports: Reports,
    tables: Tables,
    protocols: Protocols,
    effort: Annotated[
        str,
        Option(metavar="NAME", help="quick, standard, or full, which tries all impostor pairs."),
    ] = "standard",
    key_lengths: Annotated[
        str | None,
        Option(metavar="LIST", help="Other lengths to measure error rates at, such as 32,48."),
    ] = None,
    probe_samples: Annotated[
        int | None, Option(metavar="N", help="Captures in a probe; by default the scheme's.")
    ] = None,
    gallery: Annotated[int, Option(help="How many samples a well-stocked thief has.")] = 1_000_000,
    baselines: Annotated[
        bool, Option("--baselines", help="Also measure two older schemes, at the same FRR.")
    ] = False,
    extractor: Model = None,
    min_bits: Annotated[
        float | None,
        Option(
            help="Lowest guessing cost to accept.",
            rich_help_panel="Gate (exit status 3 if it fails)",
        ),
    ] = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Measure what a scheme protects, on people that it was not calibrated on."""
    from unbraid.binding.scheme import Scheme
    from unbraid.studies.assess import study

    if min_bits is not None and not 0 <= min_bits < math.inf:
        raise InputError(f"--min-bits is a number of bits, 0 or more, not {min_bits:g}.")
    lengths = None if key_lengths is None else _numbers(key_lengths)
    inputs = [scheme_file, extractor, *traits.paths, *protocols.paths]
    check_outputs([tables.csv, tables.latex], inputs, reports, overwrite=force)
    scheme = Scheme.load(scheme_file, extractor=extractor)
    try:
        result = study.assess(
            scheme,
            traits.load(images=scheme.extractor is not None),
            probe_samples=probe_samples,
            gallery=gallery,
            baselines=baselines,
            **protocols.keywords,
            key_lengths=lengths,
            effort=effort.lower(),
            scheduler=scheduler,
            random_state=seed,
        )
    except study.TooFewIdentities as error:
        if min_bits is not None:
            close_gate([f"too few identities. {error}"])
        raise
    tables.write(result, overwrite=force)
    reports.emit(result)
    if min_bits is not None:
        close_gate(result.gate_failures(min_bits))


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--key-lengths takes whole numbers, as in 32,48, not {text!r}.") from None
