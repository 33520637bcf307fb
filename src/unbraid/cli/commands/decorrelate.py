"""`unbraid decorrelate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from unbraid.cli.options.common import Force, Seed, output_option, panel_flag, panel_option
from unbraid.cli.options.reading import Source
from unbraid.cli.options.reports import Reports
from unbraid.cli.options.transforms import EnrollSamples, Frr, Width, method_names
from unbraid.cli.outputs import check_outputs

_tuning = partial(panel_option, "Options of some methods")


def decorrelate(
    source: Source,
    output: Annotated[Path, output_option("FILE", "The transform to write.")],
    reports: Reports,
    method: Annotated[
        str,
        panel_option(
            "Methods", "NAME", "auto, linear, hsic, pca, ica, select, kld, srip or decov."
        ),
    ] = "auto",
    width: Width = None,
    among: Annotated[
        str | None,
        panel_option("Methods", "NAMES", "What auto tries; by default linear,pca,select,hsic."),
    ] = None,
    check: Annotated[
        bool,
        panel_flag(
            "Measuring",
            "--check/--no-check",
            "First fit without 30% of the persons, and measure on them.",
        ),
    ] = True,
    frr: Frr = 0.10,
    enroll_samples: EnrollSamples = 3,
    preset: Annotated[
        str | None,
        _tuning("NAME", "kld, srip, decov: fast (the default), or paper, which searches."),
    ] = None,
    search: Annotated[
        bool | None,
        _tuning("", "kld, srip, decov: search β and ρ, or do not."),
    ] = None,
    beta: Annotated[float | None, _tuning("WEIGHT", "The weight of the penalty.")] = None,
    rho: Annotated[float | None, _tuning("SHARE", "kld: the mean activation to aim for.")] = None,
    standardize: Annotated[
        bool | None,
        _tuning("", "decov: scale units first (the default)."),
    ] = None,
    steps: Annotated[int | None, _tuning("N", "Training steps; for hsic, the most to try.")] = None,
    max_eer_ratio: Annotated[
        float | None, _tuning("RATIO", "The cap on validation EER: 2 in a search, 1.25 for hsic.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Fit a transform that makes features less dependent, and check it on unseen identities.

    Example:
      unbraid decorrelate embeddings.npz -o my.transform
    """
    from unbraid.studies.decorrelate import study

    check_outputs([output], source.paths, reports, overwrite=force)
    method = method.strip().lower()
    options: dict[str, Any] = {
        "preset": preset,
        "search": search,
        "beta": beta,
        "rho": rho,
        "standardize": standardize,
        "max_steps" if method == "hsic" else "steps": steps,
        "max_eer_ratio": max_eer_ratio,
    }
    result = study.decorrelate(
        source.load(),
        method=method,
        n_components=width,
        among=method_names(among),
        check=check,
        frr=frr,
        enroll_samples=enroll_samples,
        random_state=seed,
        **{name: value for name, value in options.items() if value is not None},
    )
    result.transform.save(output, overwrite=force)
    reports.emit(result, f"Wrote {output}.")
