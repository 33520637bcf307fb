"""`unbraid audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from unbraid.cli.options.common import GATE, Force, Scheduler, Seed, panel_option
from unbraid.cli.options.protocols import ScoredProtocols
from unbraid.cli.options.reading import Source
from unbraid.cli.options.reports import Reports, check_report_target
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError

if TYPE_CHECKING:
    from unbraid.studies.audit.result import AuditResult


def audit(
    source: Source,
    reports: Reports,
    protocols: ScoredProtocols,
    null: Annotated[
        str,
        panel_option(
            "The test",
            "NAME",
            "grouped, gamma (the paper's) or permutation; auto is grouped if labels repeat.",
        ),
    ] = "auto",
    alpha: Annotated[
        float, panel_option("The test", "LEVEL", "Significance level of each pair's test.")
    ] = 0.025,
    fdr: Annotated[
        float | None,
        panel_option("The test", "RATE", "Control the false discovery rate, in place of --alpha."),
    ] = None,
    permutations: Annotated[
        int | None,
        panel_option("The test", "N", "For the permutation null; 199 unless --alpha needs more."),
    ] = None,
    clique_seconds: Annotated[
        float, panel_option("Computing", "N", "Time limit of the clique search.")
    ] = 2.0,
    seed: Seed = 0,
    memory: Annotated[
        str | None, panel_option("Computing", "SIZE", "Memory budget beyond the file, such as 2GB.")
    ] = None,
    device: Annotated[
        str, panel_option("Computing", "NAME", "cpu, or through PyTorch: cuda, cuda:N, torch:cpu.")
    ] = "cpu",
    scheduler: Scheduler = None,
    graphml: Annotated[
        Path | None,
        panel_option("Output", "FILE", "Write the independence graph here."),
    ] = None,
    min_nec: Annotated[
        float | None, panel_option(GATE, "SHARE", "Lowest NEC to accept, such as 0.95.")
    ] = None,
    max_eer: Annotated[
        float | None, panel_option(GATE, "RATE", "Highest EER to accept; 1% is 0.01.")
    ] = None,
    force: Force = False,
) -> None:
    """Measure how dependent the features of an embeddings file are.

    Example:
      unbraid audit embeddings.npz --html audit.html
    """
    from unbraid.studies.audit.study import audit as run_audit

    check_outputs([graphml], [*source.paths, *protocols.paths], reports, overwrite=True)
    if graphml is not None:
        check_report_target(graphml, ".graphml")
    for option, limit, top in (("--min-nec", min_nec, 1), ("--max-eer", max_eer, 0.5)):
        if limit is not None and not 0 <= limit <= top:
            raise InputError(f"{option} is a fraction from 0 to {top} (1% is 0.01), not {limit:g}.")
    templates = source.load()
    if max_eer is not None:
        templates.require_labels("--max-eer")
    result = run_audit(
        templates,
        null=null,
        alpha=alpha,
        fdr=fdr,
        permutations=permutations,
        clique_seconds=clique_seconds,
        random_state=seed,
        memory=memory,
        device=device,
        scheduler=scheduler,
        overwrite=force,
        **vars(protocols),
    )
    if graphml is not None:
        result.to_graphml(graphml, overwrite=True)
    gated = min_nec is not None or max_eer is not None
    reports.emit_gated(result, _failures(result, min_nec, max_eer) if gated else [])


def _failures(result: "AuditResult", min_nec: float | None, max_eer: float | None) -> list[str]:
    failures = []
    if result.too_few_identities:
        failures.append("too few identities for the figures to mean much.")
    if min_nec is not None and result.nec < min_nec:
        failures.append(f"NEC is {result.nec:.4f}, below {min_nec:g}.")
    if min_nec is not None and result.permutations and result.level < 1 / (result.permutations + 1):
        failures.append("too few permutations for any pair to fail.")
    if max_eer is not None:
        if result.recognition is None:
            failures.append("there is no EER, since no identity has two samples.")
        elif result.recognition.eer > max_eer:
            failures.append(f"the EER is {result.recognition.eer:.4f}, above {max_eer:g}.")
    return failures
