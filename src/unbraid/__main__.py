"""The entry of the `unbraid` program, and of `python -m unbraid`."""

import gc
import os
import sys
from contextlib import suppress

from unbraid.cli.stopping import INTERRUPTED

# Somebody waits at the sensor for these. Most of their time is imports, during which the garbage
# collector runs often and finds nothing, and BLAS starts threads that one capture does not need.
_BRIEF_COMMANDS = (["check"], ["enroll"], ["verify"], ["store"])


def run() -> None:
    """Run the command line as a whole process."""
    if sys.argv[1:2] in _BRIEF_COMMANDS:
        gc.disable()
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from unbraid.cli.app import main

        main()
    except KeyboardInterrupt:
        pass
    except SystemExit as end:
        if end.code != INTERRUPTED:
            # Python's last collections would walk through every object of every library.
            gc.freeze()
            if end.code:
                _drop_unwritable_output()
            raise
    # Files are cleared away by now, and a normal exit would wait for every busy thread.
    for stream in (sys.stdout, sys.stderr):
        # After SIGHUP the terminal is gone.
        with suppress(OSError):
            stream.flush()
    os._exit(INTERRUPTED)


def _drop_unwritable_output() -> None:
    """Python would try it again at exit, with a traceback and a status of its own."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    run()
