"""The entry of the `unbraid` program, and of `python -m unbraid`."""

import os
import sys
from contextlib import suppress

from unbraid.cli.stopping import INTERRUPTED


def run() -> None:
    """Run the command line as a whole process."""
    try:
        from unbraid.cli.app import main

        main()
    except KeyboardInterrupt:
        pass
    except SystemExit as end:
        if end.code != INTERRUPTED:
            raise
    # Files are cleared away by now, and a normal exit would wait for every busy thread.
    for stream in (sys.stdout, sys.stderr):
        # After SIGHUP the terminal is gone.
        with suppress(OSError):
            stream.flush()
    os._exit(INTERRUPTED)


if __name__ == "__main__":
    run()
