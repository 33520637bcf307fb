"""The manual's examples run, and its links lead somewhere.

A page's `python` blocks run in order, then its `sh` blocks, in a folder with synthetic
`embeddings.npz`. Blocks marked `py` or `console` need data or machines that a test lacks.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

from unbraid.cli.app import COMMANDS, add_command, app
from unbraid.data.synthetic import entangled_embeddings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:python|sh)")], ids=name
)
def test_examples_run(page, tmp_path):
    if "cryptsetup" in "".join(blocks(page, "sh")) and not shutil.which("cryptsetup"):
        pytest.skip("cryptsetup is not installed; on Debian it is the package cryptsetup-bin")
    data = entangled_embeddings(240, 6, 48, sources=40, correlation=0.95)
    np.savez(tmp_path / "embeddings.npz", embeddings=data.values, labels=data.labels)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, shell in (("python", [sys.executable, "-c"]), ("sh", ["bash", "-ec"])):
        script = "\n".join(blocks(page, language))
        done = subprocess.run(
            [*shell, script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_commands_shown_have_the_options_shown(page):
    for command in COMMANDS:
        add_command(command)
    commands = {
        f"{word} {own}".strip(): leaf
        for word, command in get_command(app).commands.items()
        for own, leaf in getattr(command, "commands", {"": command}).items()
    }
    text = page.read_text().replace("\\\n", " ")
    for command, rest in re.findall(rf"unbraid ({'|'.join(commands)}) ([^`#|\n]*)", text):
        known = {flag for own in commands[command].params for flag in own.opts + own.secondary_opts}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= {*known, "--help"}, command
