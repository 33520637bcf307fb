"""`unbraid demo`."""

from pathlib import Path
from typing import Annotated

from unbraid.cli.options.common import output_option, panel_flag, tell
from unbraid.cli.options.reports import Reports
from unbraid.support.errors import require_extra
from unbraid.support.files import write_bytes


def demo(
    reports: Reports,
    output: Annotated[Path, output_option("FOLDER", "Where the reports and data go.")] = Path(
        "unbraid-demo"
    ),
    images: Annotated[
        bool,
        panel_flag("Images", "--images", "Start from generated vein images; needs the deep extra."),
    ] = False,
) -> None:
    """Audit, decorrelate, bind and assess synthetic embeddings; then finger images to a key.

    Example:
      unbraid demo
    """
    from unbraid.studies.demo import study
    from unbraid.transforms.output import write_features

    if images:
        require_extra("deep", "--images")
    output.mkdir(parents=True, exist_ok=True)
    tell("Running the demo. The first run also compiles code, for about a minute.")
    if images:
        templates, source = study.demo_vein_embeddings(output), "synthetic vein images"
    else:
        templates, source = study.demo_embeddings(), "synthetic embeddings"
    result = study.demonstrate(templates, source, output)
    data = output / ("vein-embeddings.npz" if images else "embeddings.npz")
    if not data.exists():
        write_features(data, templates.values, templates, overwrite=False)
    pages = {output / "audit.html": result.audit, output / "assessment.html": result.assessment}
    pages[output / "fingers.html"] = result.fingers.calibration
    for path, part in pages.items():
        write_bytes(path, part.to_html().encode(), overwrite=True)
    names = ", ".join(path.name for path in pages)
    reports.emit(result, f"Open {names} in {output}.", f"Try next: unbraid audit {data}")
