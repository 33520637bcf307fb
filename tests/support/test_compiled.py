"""Numba's cache where it cannot be used, and interrupts in compiled code."""

import ast
import errno
import importlib
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching, event

import unbraid
from unbraid.support.compiled import compiled

SOURCE = "from unbraid.support.compiled import compiled\n@compiled()\ndef f(x): return {}\n"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A folder with a compiled function, and an empty home."""
    folder = tmp_path / "package"
    folder.mkdir()
    (folder / "caller.py").write_text(SOURCE.format("2 * x"))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return folder


def run():
    """The result in a fresh import, and whether the code came from disk."""
    sys.modules.pop("caller", None)
    function = importlib.import_module("caller").f
    with event.install_recorder("numba:compile") as compilations:
        return function(21), not compilations.buffer


def fail_with(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


def test_the_home_folder_serves_next_and_then_none(package, tmp_path):
    # A file in a folder's place stops root too.
    (package / "__pycache__").touch()
    assert [run(), run()] == [(42, False), (42, True)]
    shutil.rmtree(tmp_path / "home")
    (tmp_path / "home").touch()
    assert [run(), run()] == [(42, False), (42, False)]


def test_a_cache_that_became_read_only_serves_once_copied(package, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "built"))
    run()
    shutil.copytree(tmp_path / "built", tmp_path / "copy")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "copy"))
    assert run() == (42, True)


def test_a_full_disk_neither_fails_nor_revives_old_code(package, monkeypatch):
    run()
    (package / "caller.py").write_text(SOURCE.format("10 * x"))
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", fail_with(errno.ENOSPC))
    assert [run(), run()] == [(210, False), (210, False)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_passed_over(package, suffix):
    run()
    for path in package.glob(f"__pycache__/*.{suffix}"):
        path.write_bytes(path.read_bytes()[:20])
    assert run() == (42, False)


def test_compiled_code_names_nothing_from_another_file():
    """Numba would not notice a change to that file, and would go on running the old code."""
    checked, foreign = 0, []
    for path in Path(unbraid.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_text())
        borrowed = {
            alias.asname or alias.name
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("unbraid")
            for alias in node.names
        }
        for node in tree.body:
            if isinstance(node, ast.Assign) and names_in(node.value) & borrowed:
                borrowed |= names_in(*node.targets)
        functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
        if any("compiled" in names_in(*function.decorator_list) for function in functions):
            for function in functions:
                if names_in(*function.decorator_list) - {"cache", "lru_cache", "contextmanager"}:
                    checked += 1
                    foreign += [(path.name, name) for name in names_in(*function.body) & borrowed]
    assert checked > 20
    assert not foreign


def names_in(*nodes):
    return {name.id for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name)}


@compiled()
def slow_pair(steps):
    total = 0.0
    for step in range(steps):
        total = np.sin(total + step)
    return np.full(2, total), np.zeros(2)


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_in_running_code_is_a_keyboard_interrupt(ctrl_c):
    def work():
        threading.Timer(0.02, ctrl_c).start()
        while True:
            slow_pair(10**7)

    slow_pair(1)
    with pytest.raises(KeyboardInterrupt):
        work()
