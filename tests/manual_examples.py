"""Runs a page's examples in order, as one shell script.

Starting Python for each command would take most of the time. So the script's `unbraid` is a shell
function that hands its arguments to this process, which also runs the page's Python blocks.
"""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from unbraid.cli.app import main

BLOCK = re.compile(r"^(?:<!-- not run: ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)
RUNNABLE = ("python", "sh", "console")

# A call waits for all of its input, so the commands of a pipeline come here one after the other.
PRELUDE = """
set -euo pipefail
in_warm_process() {
    local call=$(mktemp -d -p .calls) status
    cat > $call/input
    printf '%s\\0' "$@" > $call/words
    env -0 > $call/environment
    echo $call >&$CALLS
    read -r status <&$ANSWERS
    cat $call/output
    return $status
}
unbraid() { in_warm_process unbraid "$@"; }
"""


def examples(page):
    """The language and the code of each block that runs. A console block loses its output."""
    found = []
    for excuse, language, code in BLOCK.findall(page.read_text()):
        if language in RUNNABLE and not excuse:
            if language == "console":
                code = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.M))
            found.append((language, code))
    return found


def run_examples(page):
    """Run them in the current folder, and return the script's exit status."""
    blocks, names = examples(page), {}
    script = "\n".join(
        f"in_warm_process python {number}" if language == "python" else code
        for number, (language, code) in enumerate(blocks)
    )
    Path(".calls").mkdir()
    (from_shell, calls), (answers, to_shell) = os.pipe(), os.pipe()
    shell = subprocess.Popen(
        ["bash", "-c", PRELUDE + script],
        stdin=subprocess.DEVNULL,
        pass_fds=(calls, answers),
        env={**os.environ, "CALLS": str(calls), "ANSWERS": str(answers)},
    )
    os.close(calls)
    os.close(answers)
    with shell, os.fdopen(from_shell) as asked, os.fdopen(to_shell, "w", buffering=1) as answer:
        for line in asked:
            call = Path(line.strip())
            program, *words = strings(call / "words")
            if program == "python":
                exec(compile(blocks[int(words[0])][1], page.name, "exec"), names)
                (call / "output").touch()
                print(0, file=answer)
            else:
                print(run_command(words, call), file=answer)
    return shell.returncode


def run_command(words, call):
    print("$ unbraid", *words, file=sys.stderr)
    environment = dict(entry.split("=", 1) for entry in strings(call / "environment"))
    with (
        (call / "output").open("w") as output,
        patch("sys.stdout", output),
        standard_input(call / "input"),
        patch.dict(os.environ, environment),
    ):
        try:
            main(words)
        except SystemExit as end:
            return end.code or 0


@contextmanager
def standard_input(path):
    """Also for a command that opens /dev/stdin."""
    before = os.dup(0)
    try:
        with path.open() as stream, patch("sys.stdin", stream):
            os.dup2(stream.fileno(), 0)
            yield
    finally:
        os.dup2(before, 0)
        os.close(before)


def strings(path):
    return path.read_text().split("\0")[:-1]
