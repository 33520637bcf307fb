"""`unbraid calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from unbraid.calibration.settings import DEFAULT_GAMMA, Settings
from unbraid.cli.options.common import Force, Seed, tell
from unbraid.cli.options.keys import Traits, named
from unbraid.cli.options.reports import Reports
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError

_DESIGN = "Design of the scheme"


def calibrate(
    traits: Traits,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The scheme to write.")],
    reports: Reports,
    key_bits: Annotated[
        int | None, Option(help="The key's length; by default the longest within --max-frr.")
    ] = None,
    max_frr: Annotated[
        float, Option(help="The false-rejection rate that is acceptable; 10% is 0.1.")
    ] = 0.1,
    enroll_samples: Annotated[int, Option(help="How many captures an enrolment will have.")] = 3,
    hold_out: Annotated[
        float, Option(help="A share of the persons, such as 0.3, to keep back for `assess`.")
    ] = 0.0,
    transform: Annotated[
        list[str] | None,
        Option(
            "--transform",
            "-t",
            metavar="FILE|METHOD",
            help="A file from `decorrelate`, or a method to fit, such as auto. For a fused "
            "trait, put NAME= before it.",
        ),
    ] = None,
    gamma: Annotated[
        float,
        Option(help="Roll-off, 0 to 1: more hides more and carries less.", rich_help_panel=_DESIGN),
    ] = DEFAULT_GAMMA,
    width: Annotated[
        int | None,
        Option(help="Whitened directions; by default a safe number.", rich_help_panel=_DESIGN),
    ] = None,
    rotate: Annotated[
        bool,
        Option(help="Rotate for each record; the paper does not.", rich_help_panel=_DESIGN),
    ] = True,
    whiten: Annotated[
        bool, Option(help="Whiten the features; the paper does not.", rich_help_panel=_DESIGN)
    ] = True,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Learn a key-binding scheme from labelled embeddings."""
    from unbraid.studies.calibration import calibration

    settings = Settings(
        key_bits, enroll_samples, gamma, rotate, whiten, width, max_frr, hold_out, seed
    )
    asked = dict(map(named, transform or ()))
    if len(asked) < len(transform or ()):
        raise InputError("Give one --transform for each trait.")
    check_outputs([output], [*traits.paths, *map(Path, asked.values())], reports, overwrite=force)
    transforms = {name: _transform(text) for name, text in asked.items()}
    result = calibration(traits.load(), transforms, settings)
    result.scheme.save(output, overwrite=force)
    reports.emit(result)
    tell(f"Wrote {output}. Keep it: no record opens without its scheme.")


def _transform(text: str) -> Any:
    from unbraid.transforms.factory import METHODS
    from unbraid.transforms.storage import load_transform

    if Path(text).is_file():
        return load_transform(text)
    if text.lower() not in (methods := ("auto", *METHODS)):
        raise InputError(f"--transform {text} is neither a file nor one of {', '.join(methods)}.")
    return text.lower()
