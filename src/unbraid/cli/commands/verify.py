"""`unbraid verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from unbraid.cli.options.common import Force, tell
from unbraid.cli.options.keys import (
    Captures,
    KeyOut,
    Passphrase,
    SchemeFile,
    write_outputs,
)
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import STANDARD_OUTPUT, check_outputs
from unbraid.support.errors import NoMatch


def verify(
    scheme_file: SchemeFile,
    record_file: Annotated[
        Path, Argument(metavar="RECORD", help="A record that `unbraid enroll` wrote.")
    ],
    captures: Captures,
    passphrase: Passphrase,
    reports: JsonReport,
    key_out: KeyOut = None,
    force: Force = False,
) -> None:
    """Get a record's key back from a fresh sample. The exit status is 3 if it does not match."""
    from unbraid.binding.record import Record
    from unbraid.binding.scheme import Scheme
    from unbraid.report.json import document

    inputs = [scheme_file, record_file, *captures.paths, passphrase.passphrase_file]
    check_outputs([key_out], inputs, reports, overwrite=force, pipes=True)
    scheme, record, samples = Scheme.load(scheme_file), Record.load(record_file), captures.samples()
    phrase = passphrase.read(needed=record.has_passphrase)
    if phrase is not None and not record.has_passphrase:
        tell("This record was enrolled without a passphrase, so none can match.")
    try:
        key = scheme.verify(record, samples, passphrase=phrase)
    except NoMatch:
        reports.write_json(document("verification", {"match": False}))
        raise
    write_outputs({key_out: key}, overwrite=force)
    reports.write_json(document("verification", {"match": True}))
    tell("Match." if key_out in (None, STANDARD_OUTPUT) else f"Match. Wrote the key to {key_out}.")
