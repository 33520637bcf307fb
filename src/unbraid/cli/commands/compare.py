"""`unbraid compare`."""

from pathlib import Path
from typing import Annotated

from unbraid.cli.options.common import Force, Seed, panel_option
from unbraid.cli.options.protocols import ScoredProtocols
from unbraid.cli.options.reading import Sources
from unbraid.cli.options.reports import Reports
from unbraid.cli.options.transforms import EnrollSamples, Frr, Width, method_names
from unbraid.cli.outputs import check_outputs
from unbraid.support.files import write_bytes


def compare(
    sources: Sources,
    reports: Reports,
    protocols: ScoredProtocols,
    methods: Annotated[
        list[str] | None,
        panel_option(
            "Methods",
            "NAMES",
            "Of pca, ica, kld, srip, decov, select, linear and hsic, with commas between. "
            "By default, all that are installed; for several files, none.",
            "--methods",
            "--method",
        ),
    ] = None,
    width: Width = None,
    preset: Annotated[
        str,
        panel_option("Methods", "NAME", "For kld, srip and decov: fast, or paper, which searches."),
    ] = "fast",
    steps: Annotated[
        int | None,
        panel_option(
            "Methods", "N", "Training steps of kld, srip and decov, for the preset's.", min=1
        ),
    ] = None,
    fit_share: Annotated[
        float, panel_option("Measuring", "SHARE", "The share of persons to fit on.")
    ] = 0.6,
    alpha: Annotated[
        float, panel_option("Measuring", "LEVEL", "The significance level of each pair's test.")
    ] = 0.025,
    frr: Frr = 0.10,
    enroll_samples: EnrollSamples = 3,
    clique_seconds: Annotated[
        float, panel_option("Measuring", "N", "The time limit of each clique search.")
    ] = 1.0,
    csv: Annotated[Path | None, panel_option("Output", "FILE", "Write the table here.")] = None,
    latex: Annotated[Path | None, panel_option("Output", "FILE", "Write LaTeX tables.")] = None,
    keep: Annotated[
        Path | None,
        panel_option("Output", "FOLDER", "Keep finished methods here, so that a rerun continues."),
    ] = None,
    repeats: Annotated[
        int,
        panel_option(
            "Measuring", "N", "Random splits to measure on. Only with several is a winner named."
        ),
    ] = 1,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Measure the input and each method side by side, on held-out identities.

    Example:
      unbraid compare embeddings.npz --methods pca,linear --html compare.html
    """
    from unbraid.studies.compare import study
    from unbraid.transforms.factory import AUTOENCODERS

    # A .csv may be somebody's data and a .tex their paper, so these are not replaced unasked.
    check_outputs([csv, latex], [*sources.paths, *protocols.paths], reports, overwrite=force)
    result = study.compare(
        sources.load(),
        methods=method_names(None if methods is None else ",".join(methods)),
        n_components=width,
        preset=preset,
        options={name: {"steps": steps} for name in AUTOENCODERS},
        fit_share=fit_share,
        alpha=alpha,
        frr=frr,
        enroll_samples=enroll_samples,
        clique_seconds=clique_seconds,
        keep=keep,
        repeats=repeats,
        overwrite=force,
        **vars(protocols),
        random_state=seed,
    )
    for path, text in ((csv, result.to_csv), (latex, result.to_latex)):
        if path is not None:
            write_bytes(path, text().encode(), overwrite=force)
    reports.emit(result)
