"""`unbraid calibrate`."""

from dataclasses import asdict, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from unbraid.calibration.settings import Settings
from unbraid.cli.options.common import Force, Seed, tell
from unbraid.cli.options.images import OnnxInput
from unbraid.cli.options.keys import Traits
from unbraid.cli.options.protocols import Protocols
from unbraid.cli.options.reading import named
from unbraid.cli.options.reports import Reports
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError

Options: Any = make_dataclass(
    "Options",
    [
        (each.name, Annotated[each.type, Option(help=each.metadata["help"])], each.default)
        for each in fields(Settings)
        if each.metadata
    ],
)


def calibrate(
    traits: Traits,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The scheme to write.")],
    reports: Reports,
    options: Options,
    protocols: Protocols,
    onnx: OnnxInput,
    extractor: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="For images: finger-vein, palm, or a .safetensors or .onnx model.",
        ),
    ] = None,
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
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Learn a key-binding scheme from labelled embeddings or images."""
    from unbraid.studies.calibration import CalibrationFailed, calibration

    asked = dict(map(named, transform or ()))
    if len(asked) < len(transform or ()):
        raise InputError("Give one --transform for each trait.")
    inputs = [*traits.paths, *protocols.paths, extractor, *asked.values()]
    check_outputs([output], inputs, reports, overwrite=force)
    transforms = {name: _transform(text) for name, text in asked.items()}
    opened, data = onnx.open(extractor), traits.load(images=extractor is not None)
    try:
        result = calibration(
            data,
            transform=transforms,
            extractor=opened,
            **asdict(options),
            **protocols.keywords,
            random_state=seed,
        )
    except CalibrationFailed as failure:
        if failure.result is not None:
            reports.emit(failure.result)
        raise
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
