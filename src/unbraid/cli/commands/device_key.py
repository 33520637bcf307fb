"""`unbraid device-key`."""

from typing import Annotated

from typer import Argument

from unbraid.cli.options.factors import PinFile, with_pin
from unbraid.cli.options.reports import JsonReport
from unbraid.cli.outputs import check_outputs


def device_key(
    place: Annotated[
        str,
        Argument(
            metavar="FILE|URI",
            help="A new file, or a key in a token: pkcs11:token=NAME;object=LABEL?module-path=LIB.",
        ),
    ],
    reports: JsonReport,
    pin_file: PinFile = None,
) -> None:
    """Make a device key, without which a stolen record is of no use. None is ever replaced.

    Example:
      unbraid device-key device.key
    """
    from unbraid.binding.device_key import DeviceKey

    check_outputs([], [place, pin_file], reports, overwrite=False)
    with_pin(DeviceKey.create, place, pin_file)
    message = (
        f"Made the device key {place}. Keep it apart from the records. If it is lost, so is every "
        "key that was enrolled with it."
    )
    reports.conclude("device_key", message, device_key=place)
