"""`unbraid calibrate`."""

from dataclasses import Field, asdict, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any

from unbraid.calibration.settings import Settings
from unbraid.cli.options.common import Force, Screen, Seed, output_option, panel_option
from unbraid.cli.options.images import OnnxInput
from unbraid.cli.options.keys import Traits
from unbraid.cli.options.protocols import Protocols
from unbraid.cli.options.reading import named
from unbraid.cli.options.reports import Reports
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import InputError
from unbraid.support.screen import height

_KEY_OPTIONS = ("key_bits", "max_frr", "enroll_samples", "probe_samples", "allow_weak")
_PANELS = {**dict.fromkeys(_KEY_OPTIONS, "The key"), "hold_out": "Protocol", "sensor": "Images"}
_METAVARS = {"max_frr": "RATE", "hold_out": "SHARE", "sensor": "WORDS"}


def _as_option(setting: Field[Any]) -> tuple[str, Any, Any]:
    name, text = setting.name, setting.metadata["help"]
    option = panel_option(_PANELS.get(name, "Features"), _METAVARS.get(name, "N"), text)
    return name, Annotated[setting.type, option], setting.default


Options: Any = make_dataclass("Options", [_as_option(x) for x in fields(Settings) if x.metadata])


def calibrate(
    traits: Traits,
    output: Annotated[Path, output_option("FILE", "The scheme to write.")],
    reports: Reports,
    options: Options,
    protocols: Protocols,
    onnx: OnnxInput,
    extractor: Annotated[
        str | None,
        panel_option(
            "Images",
            "NAME|FILE",
            "For images: finger-vein, palm, or a .safetensors or .onnx model.",
        ),
    ] = None,
    transform: Annotated[
        list[str] | None,
        panel_option(
            "Features",
            "FILE|METHOD",
            "A file from `decorrelate`, or a method to fit, such as auto. For a fused "
            "trait, put NAME= before it.",
            "--transform",
            "-t",
        ),
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Learn a key-binding scheme from labelled embeddings or images.

    Examples:
      unbraid calibrate embeddings.npz --hold-out 0.4 -o my.scheme
      unbraid calibrate fingers --extractor finger-vein -o fingers.scheme
    """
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
            **vars(protocols),
            random_state=seed,
        )
    except CalibrationFailed as failure:
        if failure.result is not None:
            # The cause follows as the error, which needs its room on the screen.
            Screen.lines_left -= height(f"Error: {failure}")
            reports.emit(failure.result)
        raise
    result.scheme.save(output, overwrite=force)
    reports.emit(result, f"Wrote {output}. Keep it: no record opens without its scheme.")


def _transform(text: str) -> Any:
    from unbraid.transforms.factory import METHODS
    from unbraid.transforms.storage import load_transform

    if Path(text).is_file():
        return load_transform(text)
    if text.lower() not in (methods := ("auto", *METHODS)):
        raise InputError(f"--transform {text} is neither a file nor one of {', '.join(methods)}.")
    return text.lower()
