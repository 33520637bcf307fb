"""Every command's help: its groups, its words, and its examples."""

import re
import shlex

import numpy as np
import pytest
from screens import assert_narrow
from typer.main import get_command

import unbraid
from unbraid.cli.app import COMMANDS, add_command, app


def all_commands():
    for name in COMMANDS:
        add_command(name)
    found = {"": get_command(app)}
    for name in COMMANDS:
        word = name.replace("_", "-")
        found[word] = command = found[""].commands[word]
        found |= {f"{word} {own}": each for own, each in getattr(command, "commands", {}).items()}
    return found


ALL = all_commands()


def examples(cli, name):
    text = cli(*name.split(), "--help").out.split("\nExample")[1].replace("\\\n", "")
    return [shlex.split(line)[1:] for line in text.splitlines()[1:] if line]


@pytest.mark.parametrize("name", ALL)
def test_help_is_grouped_and_whole_at_80_columns(cli, name):
    shown = cli(*name.split(), "--help").out
    assert_narrow(shown)
    assert not re.search(r"<\w+>|\b(bool|str|int|float|None\.|INTEGER|BOOLEAN)\b|x<=", shown)
    panels = re.findall(r"╭─ (.+?) ─.*?\n(.*?)╰", shown, re.S)
    assert len(panels) >= 2
    assert dict(panels)["General"].count("│ --") <= 2
    words = set(shown.replace(",", " ").split())
    for parameter in ALL[name].params:
        assert set(parameter.help.replace(",", " ").split()) <= words
        assert {flag for flag in parameter.opts if flag.startswith("-")} <= words


@pytest.mark.parametrize("name", [name for name in ALL if not hasattr(ALL[name], "commands")])
def test_examples_parse(cli, name):
    found, depth = examples(cli, name), len(name.split())
    assert found
    for words in found:
        assert words[:depth] == name.split()
        ALL[name].make_context(name, words[depth:])


def test_the_examples_on_keys_work_in_turn(cli, screen, scheme, people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scheme.save("my.scheme")
    scheme.save("newer.scheme")
    np.save("alice.npy", people[0, :3])
    np.save("probe.npy", people[0, 0])
    unbraid.DeviceKey.create("new.key")
    in_a_store = "create enroll add unlock recover users log adopt remove rotate"
    names = ["device-key", "check", "enroll", "verify"]
    for name in names + [f"store {each}" for each in in_a_store.split()]:
        (words,) = examples(cli, name)
        text = screen(*words)
        if name == "enroll":
            assert re.search(r"secret of 44 bits.* an estimated [\d.]+ bits \(\d+ to \d+\)", text)


def test_an_error_is_wrapped_for_a_screen_and_one_line_for_a_log(cli, screen):
    command = "assess", "scheme", "data", "--key-lengths", "some words " * 10
    assert len(cli(*command).err.splitlines()) == 1
    assert "--key-lengths takes whole numbers" in screen(*command, status=2)
