"""The entry of the `unbraid` program, and of `python -m unbraid`."""

import os
import sys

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
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(INTERRUPTED)


if __name__ == "__main__":
    run()
