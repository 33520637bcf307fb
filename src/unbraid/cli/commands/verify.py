"""`unbraid verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from unbraid.cli.options.common import Force
from unbraid.cli.options.factors import Factors
from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import Captures, KeyOut, SchemeFile, write_outputs
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import STANDARD_OUTPUT, check_outputs


def verify(
    scheme_file: SchemeFile,
    record_file: Annotated[
        Path, Argument(metavar="RECORD", help="A record that `unbraid enroll` wrote.")
    ],
    captures: Captures,
    factors: Factors,
    reports: JsonReport,
    key_out: KeyOut = None,
    extractor: Model = None,
    force: Force = False,
) -> None:
    """Get a record's key back from a fresh sample. The exit status is 3 if it does not match.

    Example:
      unbraid verify my.scheme alice.record probe.npy --device-key device.key
    """
    from unbraid.cli.quick_start import quick_start

    quick_start()
    from unbraid.binding.record import Record
    from unbraid.binding.scheme import Scheme

    inputs = [scheme_file, record_file, *captures.paths, extractor, *factors.paths]
    check_outputs([key_out], inputs, reports, overwrite=force, pipes=True)
    scheme, record = Scheme.load(scheme_file, extractor=extractor), Record.load(record_file)
    samples = captures.samples(scheme)
    further = factors.read(needs_passphrase=record.has_passphrase)
    with captures.naming_files(scheme):
        key = scheme.verify(record, samples, **further)
    write_outputs({key_out: key}, overwrite=force)
    written = "" if key_out in (None, STANDARD_OUTPUT) else f" Wrote the key to {key_out}."
    reports.conclude("verification", f"Match.{written}", match=True)
