"""`unbraid assess`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Exit

from unbraid.cli.options.common import (
    GATE,
    REJECTED,
    Force,
    Scheduler,
    Seed,
    panel_flag,
    panel_option,
    tell,
)
from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import SchemeFile, Traits
from unbraid.cli.options.protocols import Protocols
from unbraid.cli.options.reports import Reports
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError
from unbraid.support.files import check_folder, write_together


def assess(
    scheme_file: SchemeFile,
    traits: Traits,
    reports: Reports,
    protocols: Protocols,
    effort: Annotated[
        str,
        panel_option(
            "Measuring", "NAME", "quick, standard, or full, which tries all impostor pairs."
        ),
    ] = "standard",
    key_lengths: Annotated[
        str | None,
        panel_option(
            "Measuring", "LIST", "Other lengths to measure error rates at, such as 32,48."
        ),
    ] = None,
    probe_samples: Annotated[
        int | None, panel_option("Measuring", "N", "Captures in a probe; by default the scheme's.")
    ] = None,
    gallery: Annotated[
        int, panel_option("Measuring", "N", "How many samples a well-stocked thief has.")
    ] = 1_000_000,
    baselines: Annotated[
        bool,
        panel_flag("Measuring", "--baselines", "Also measure two older schemes, at the same FRR."),
    ] = False,
    csv: Annotated[
        Path | None, panel_option("Output", "FOLDER", "Write each table here, as a CSV file.")
    ] = None,
    latex: Annotated[Path | None, panel_option("Output", "FILE", "Write LaTeX tables.")] = None,
    scores: Annotated[
        Path | None, panel_option("Output", "FOLDER", "Write scores for bob.measure and pyeer.")
    ] = None,
    extractor: Model = None,
    min_bits: Annotated[
        float | None,
        panel_option(GATE, "BITS", "The fewest protected bits to accept."),
    ] = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Measure what a scheme protects, on people that it was not calibrated on.

    Example:
      unbraid assess my.scheme embeddings.npz --html assessment.html
    """
    from unbraid.binding.scheme import Scheme
    from unbraid.report.assessment.tables import csv_tables
    from unbraid.studies.assess import study

    if min_bits is not None and not 0 <= min_bits < math.inf:
        raise InputError(f"--min-bits is a number of bits, 0 or more, not {min_bits:g}.")
    lengths = None if key_lengths is None else _numbers(key_lengths)
    inputs = [scheme_file, extractor, *traits.paths, *protocols.paths]
    check_outputs([latex], inputs, reports, overwrite=force)
    check_folder(csv, "*.csv", overwrite=force)
    scheme = Scheme.load(scheme_file, extractor=extractor)
    try:
        result = study.assess(
            scheme,
            traits.load(images=scheme.extractor is not None),
            probe_samples=probe_samples,
            gallery=gallery,
            baselines=baselines,
            **vars(protocols),
            key_lengths=lengths,
            effort=effort.lower(),
            scores=scores,
            overwrite=force,
            scheduler=scheduler,
            random_state=seed,
        )
    except study.TooFewIdentities as error:
        if min_bits is None:
            raise
        tell(f"Gate failed: too few identities. {error}")
        raise Exit(REJECTED) from None
    files = {} if latex is None else {latex: result.to_latex().encode()}
    if csv is not None:
        csv.mkdir(parents=True, exist_ok=True)
        files |= {csv / f"{name}.csv": text.encode() for name, text in csv_tables(result).items()}
    write_together(files, overwrite=force)
    reports.emit_gated(result, [] if min_bits is None else result.gate_failures(min_bits))


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--key-lengths takes whole numbers, as in 32,48, not {text!r}.") from None
