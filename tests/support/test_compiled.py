"""Numba's cache where it cannot be used, and interrupts in compiled code."""

import errno
import importlib
import os
import shutil
import signal
import sys
import threading
import time

import numba
import numpy as np
import pytest
from numba.core import caching, event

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
    return function(21), bool(function.stats.cache_hits)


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


def test_a_cache_that_became_read_only_is_still_read(package, monkeypatch):
    run()
    monkeypatch.setattr(caching.tempfile, "TemporaryFile", fail_with(errno.EROFS))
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
    assert [run(), run()] == [(42, False), (42, True)]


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


@pytest.mark.usefixtures("package")
def test_ctrl_c_that_the_compiler_drops_still_arrives(ctrl_c):
    class Dropping(event.Listener):
        def on_start(self, _):
            try:
                ctrl_c()
                time.sleep(10)
            except KeyboardInterrupt:
                pass

        def on_end(self, _):
            pass

    with event.install_listener("numba:compile", Dropping()), pytest.raises(KeyboardInterrupt):
        run()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
