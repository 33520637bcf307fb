"""`unbraid audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from unbraid.cli.options.common import Force, Scheduler, Seed, close_gate
from unbraid.cli.options.protocols import ScoredProtocols
from unbraid.cli.options.reading import Source
from unbraid.cli.options.reports import Reports, check_report_target
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError

if TYPE_CHECKING:
    from unbraid.studies.audit.result import AuditResult

_GATE = "Gate (exit status 3 if it fails)"


def audit(
    source: Source,
    reports: Reports,
    protocols: ScoredProtocols,
    null: Annotated[
        str,
        Option(
            metavar="NAME",
            help="grouped, gamma (the paper's) or permutation; auto is grouped if labels repeat.",
        ),
    ] = "auto",
    alpha: Annotated[float, Option(help="Significance level of each pair's test.")] = 0.025,
    fdr: Annotated[
        float | None, Option(help="Control the false discovery rate, in place of --alpha.")
    ] = None,
    permutations: Annotated[
        int | None, Option(help="For the permutation null; 199 unless --alpha needs more.")
    ] = None,
    clique_seconds: Annotated[float, Option(help="Time limit of the clique search.")] = 2.0,
    seed: Seed = 0,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="Memory budget beyond the file, such as 2GB.")
    ] = None,
    device: Annotated[
        str, Option(metavar="NAME", help="cpu, or through PyTorch: cuda, cuda:N, torch:cpu.")
    ] = "cpu",
    scheduler: Scheduler = None,
    graphml: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the independence graph here.", rich_help_panel="Output"),
    ] = None,
    min_nec: Annotated[
        float | None, Option(help="Lowest NEC to accept, such as 0.95.", rich_help_panel=_GATE)
    ] = None,
    max_eer: Annotated[
        float | None, Option(help="Highest EER to accept; 1% is 0.01.", rich_help_panel=_GATE)
    ] = None,
    force: Force = False,
) -> None:
    """Measure how dependent the features of an embeddings file are."""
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
        **protocols.keywords,
    )
    if graphml is not None:
        result.to_graphml(graphml, overwrite=True)
    reports.emit(result)
    if min_nec is not None or max_eer is not None:
        close_gate(_failures(result, min_nec, max_eer))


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
