"""`unbraid enroll`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unbraid.cli.options.common import Force, tell
from unbraid.cli.options.factors import Factors
from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import (
    Captures,
    KeyOut,
    SchemeFile,
    write_outputs,
)
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs
from unbraid.support.errors import kept_warnings
from unbraid.support.text import counted


def enroll(
    scheme_file: SchemeFile,
    captures: Captures,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The record to write.")],
    factors: Factors,
    reports: JsonReport,
    key_out: KeyOut = None,
    key_in: Annotated[
        Path | None, Option(metavar="FILE", help="Bind this file's bytes, not a fresh key.")
    ] = None,
    extractor: Model = None,
    force: Force = False,
) -> None:
    """Bind a key to one person's samples, and write the record that gives it back."""
    from unbraid.binding.keys import MAX_OWN_KEY_BYTES
    from unbraid.binding.scheme import Scheme
    from unbraid.report.json import document

    inputs = [scheme_file, *captures.paths, key_in, extractor, *factors.paths]
    check_outputs([output, key_out], inputs, reports, overwrite=force, pipes=True)
    scheme = Scheme.load(scheme_file, extractor=extractor)
    samples, own = captures.samples(scheme), None
    if key_in is not None:
        with key_in.open("rb") as stream:
            own = stream.read(MAX_OWN_KEY_BYTES + 1)
    further = factors.read(confirm=True)
    with kept_warnings() as notes, captures.naming_files(scheme):
        key, record = scheme.enroll(samples, key=own, **further)
    write_outputs({output: record.to_bytes(), key_out: key}, overwrite=force)
    figures = {
        "fingerprint": scheme.fingerprint.hex(),
        "key_bits": scheme.key_bits,
        "n_samples": record.enrolled_samples,
        "has_passphrase": record.has_passphrase,
        "has_device_key": record.has_device_key,
        "has_context": record.has_context,
        "own_key": own is not None,
        "record": str(output),
    }
    reports.write_json(document("enrollment", figures, notes))
    for note in notes:
        tell(f"Warning: {note}")
    tell(
        f"Wrote {output}: a key behind a secret of {scheme.key_bits} bits"
        f"{' and a passphrase' * record.has_passphrase}"
        f"{' and a device key' * record.has_device_key}, from "
        f"{counted(record.enrolled_samples, 'sample')}."
    )
