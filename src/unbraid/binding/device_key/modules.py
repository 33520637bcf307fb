"""Starting a PKCS#11 module that the host program, or a forked process, may be using too.

Nothing here finalises a module, which would end their sessions.
"""

import ctypes
import os
import threading
from contextlib import suppress
from typing import Any

import pkcs11
from pkcs11._pkcs11 import lib as Library

from unbraid.support.errors import InputError

# python-pkcs11 starts a module without its locking, so one call runs at a time.
lock = threading.RLock()

# Each module's handle in this process, and python-pkcs11's own, which the host program shares.
_own: dict[str, Any] = {}
_shared: dict[str, Any] = {}


def started(module: str) -> Any:
    """The library at the path `module`, initialised. Hold `lock` while using it."""
    try:
        # Both attempts to initialise fail harmlessly if somebody else has done it.
        with suppress(pkcs11.PKCS11Error):
            _shared[module] = pkcs11.lib(module)
        if module not in _own:
            # Loaded apart from its constructor, which takes "already initialised" for a fault.
            library = Library.__new__(Library, module)  # type: ignore[call-arg]
            with suppress(pkcs11.PKCS11Error):
                # The specification asks a forked child for a C_Initialize of its own.
                library.initialize()
            library.get_slots()
            _own[module] = library
    except (RuntimeError, OSError) as error:
        raise InputError(f"The PKCS#11 module {module} cannot be started.") from error
    return _own[module]


def _leave_to_parent() -> None:
    """A handle finalises its module when it is freed, so a child must never free its parent's."""
    for handles in (_own, _shared):
        for library in handles.values():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
        handles.clear()
    lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=_leave_to_parent
    )
