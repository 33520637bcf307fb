"""`unbraid enroll`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unbraid.cli.options.common import Force, tell
from unbraid.cli.options.keys import (
    Captures,
    KeyOut,
    Passphrase,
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
    passphrase: Passphrase,
    reports: JsonReport,
    key_out: KeyOut = None,
    key_in: Annotated[
        Path | None, Option(metavar="FILE", help="Bind this file's bytes, not a fresh key.")
    ] = None,
    force: Force = False,
) -> None:
    """Bind a key to one person's samples, and write the record that gives it back."""
    from unbraid.binding.keys import MAX_OWN_KEY_BYTES
    from unbraid.binding.scheme import Scheme
    from unbraid.report.json import document

    inputs = [scheme_file, *captures.paths, key_in, passphrase.passphrase_file]
    check_outputs([output, key_out], inputs, reports, overwrite=force, pipes=True)
    scheme, samples, own = Scheme.load(scheme_file), captures.samples(), None
    if key_in is not None:
        with key_in.open("rb") as stream:
            own = stream.read(MAX_OWN_KEY_BYTES + 1)
    phrase = passphrase.read(confirm=True)
    with kept_warnings() as notes:
        key, record = scheme.enroll(samples, key=own, passphrase=phrase)
    write_outputs({output: record.to_bytes(), key_out: key}, overwrite=force)
    figures = {
        "fingerprint": scheme.fingerprint.hex(),
        "key_bits": scheme.key_bits,
        "n_samples": record.enrolled_samples,
        "has_passphrase": record.has_passphrase,
        "own_key": own is not None,
        "record": str(output),
    }
    reports.write_json(document("enrollment", figures, notes))
    for note in notes:
        tell(f"Warning: {note}")
    tell(
        f"Wrote {output}: a key behind a secret of {scheme.key_bits} bits"
        f"{' and a passphrase' * record.has_passphrase}, from "
        f"{counted(record.enrolled_samples, 'sample')}."
    )
