"""The manual's examples run, its links lead somewhere, and its headlines have a source.

Every `python`, `sh` and `console` block runs, in the order of its page, on synthetic stand-ins. One
that cannot has the line `<!-- not run: REASON -->` above it.
"""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from manual_examples import BLOCK, RUNNABLE, examples, run_examples
from manual_stand_ins import provide
from typer.main import get_command

from unbraid.binding.front_ends.ridges import RidgeReader
from unbraid.cli.app import COMMANDS, add_command, app
from unbraid.networks.extractor.recipes import PRESETS
from unbraid.security.experiment import EFFORTS, Effort
from unbraid.studies import calibration

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
LEAST_EFFORT = Effort(
    genuine_probes=30,
    impostor_pairs=1,
    samples=100,
    draws=20,
    victims=3,
    closest=1,
    list_sizes=(8,),
    no_sample_records=3,
    owners_of_several=1,
    record_counts=(2,),
)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def little_work(monkeypatch):
    """The least effort and training, and one calibration where Python repeats a command's."""
    for effort in EFFORTS:
        monkeypatch.setitem(EFFORTS, effort, LEAST_EFFORT)
    monkeypatch.setattr("unbraid.calibration.key_length.GLANCE", LEAST_EFFORT)
    for preset in ("fast", "tiny"):
        monkeypatch.setitem(PRESETS, preset, replace(PRESETS["tiny"], epochs=2))
    # Trying other lengths is most of the work for fingers and palms.
    monkeypatch.setattr(
        RidgeReader, "demands", replace(RidgeReader.demands, key_lengths=range(128, 129))
    )
    calibrate, done = calibration.calibration, {}

    def calibrate_once(*data, extractor=None, **options):
        preset = getattr(extractor, "name", extractor)
        if preset not in ("finger-vein", "palm"):
            return calibrate(*data, extractor=extractor, **options)
        asked = (preset, options["key_bits"], options["hold_out"])
        if asked not in done:
            done[asked] = calibrate(*data, extractor=extractor, **options)
        return done[asked]

    monkeypatch.setattr(calibration, "calibration", calibrate_once)


@pytest.mark.filterwarnings("ignore::unbraid.UnbraidWarning")
@pytest.mark.usefixtures("little_work")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    code = "\n".join(code for _, code in examples(page))
    if "cryptsetup" in code and not shutil.which("cryptsetup"):
        pytest.skip("cryptsetup is not installed; on Debian it is the package cryptsetup-bin")
    monkeypatch.chdir(tmp_path)
    provide(code)
    assert run_examples(page) == 0


@pytest.mark.parametrize(
    ("block", "status"),
    [
        ("sh\nunbraid --version | grep -q unbraid", 0),
        ("sh\nunbraid audit absent.npz | cat\ntrue", 2),
        ("console\n$ true\nfalse", 0),
        ("console\n$ unbraid audit \\\n    absent.npz\nIts output", 2),
    ],
)
def test_a_failing_example_is_noticed(block, status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    assert run_examples(page) == status


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_no_block_escapes_by_its_language(page):
    assert {language for _, language, _ in BLOCK.findall(page.read_text())} <= {*RUNNABLE, "text"}


def numbers(text):
    return set(re.findall(r"\d+(?:[.,]\d+)*%?", re.sub(r"\]\([^)]*\)", "", text)))


def test_each_headline_figure_stands_in_the_section_that_it_links_to():
    headlines = (ROOT / "README.md").read_text().split("## Headline figures")[1].split("\n## ")[0]
    claims = re.findall(r"^- .*(?:\n  .*)*|^\|.*\]\(.*", headlines, re.M)
    assert len(claims) >= 5
    for claim in claims:
        sources = ""
        for page, anchor in re.findall(r"\((docs/figures/\w+\.md)#?([^)]*)\)", claim):
            text = (ROOT / page).read_text()
            parts = {anchor_of(part.split("\n")[0]): part for part in text.split("\n## ")}
            sources += parts[anchor] if anchor else text
        assert sources, claim
        assert numbers(claim) <= numbers(sources), claim


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in map(anchor_of, headings), f"{target}#{anchor}"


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
