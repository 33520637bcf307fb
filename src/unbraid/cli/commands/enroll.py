"""`unbraid enroll`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from unbraid.cli.options.common import Force, output_option, panel_option
from unbraid.cli.options.factors import Factors
from unbraid.cli.options.images import Model
from unbraid.cli.options.keys import Captures, KeyOut, SchemeFile, read_secret, write_outputs
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs
from unbraid.report.intervals import bits_within
from unbraid.support.errors import kept_warnings
from unbraid.support.text import counted


def enroll(
    scheme_file: SchemeFile,
    captures: Captures,
    output: Annotated[Path, output_option("FILE", "The record to write.")],
    factors: Factors,
    reports: JsonReport,
    key_out: KeyOut = None,
    key_in: Annotated[
        Path | None, panel_option("Input", "FILE", "Bind this file's bytes, not a fresh key.")
    ] = None,
    extractor: Model = None,
    force: Force = False,
) -> None:
    """Bind a key to one person's samples, and write the record that gives it back.

    Example:
      unbraid enroll my.scheme alice.npy --device-key device.key -o alice.record
    """
    from unbraid.cli.quick_start import quick_start

    quick_start()
    from unbraid.binding.scheme import Scheme

    inputs = [scheme_file, *captures.paths, key_in, extractor, *factors.paths]
    check_outputs([output, key_out], inputs, reports, overwrite=force, pipes=True)
    scheme = Scheme.load(scheme_file, extractor=extractor)
    samples, own = captures.samples(scheme), read_secret(key_in) if key_in else None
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
    factors_used = {"a passphrase": record.has_passphrase, "a device key": record.has_device_key}
    guards = [f"a secret of {scheme.key_bits} bits"]
    guards += [name for name, used in factors_used.items() if used]
    message = (
        f"Wrote {output}: a key behind {' and '.join(guards)}, from "
        f"{counted(record.enrolled_samples, 'sample')}.\n{_protection(scheme._parts.findings)}"
    )
    reports.conclude("enrollment", message, notes, **figures)


def _protection(findings: Mapping[str, Any]) -> str:
    if "protected_bits" not in findings:
        return "This scheme has no estimate of its protected bits; `unbraid assess` measures them."
    bits = bits_within(findings["protected_bits"], findings["protected_bits_interval"], " bits")
    return f"The secret alone protects an estimated {bits}."
