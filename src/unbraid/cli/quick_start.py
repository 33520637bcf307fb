"""Starting NumPy, SciPy and Numba without the parts that one capture does not need.

Imports are most of the time of `enroll` and `verify`. This changes the whole process, so only the
command line does it.
"""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

import numpy as np

from unbraid.support.compiled import compiled


def quick_start() -> None:
    """Call it before SciPy's subpackages are imported. What it leaves out can be used later."""
    # SciPy copies every name of NumPy, which would load these too.
    for name in {"f2py", "testing"} - vars(np).keys():
        if (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(np)[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[spec.name])

    # Numba's first call imports these to see whether they are there, and works without them.
    # Python refuses to import a name that stands for None.
    hidden = {"cffi", "scipy.linalg"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        compiled()(lambda: None)()
    finally:
        for name in hidden:
            del sys.modules[name]
