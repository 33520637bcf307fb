"""Audit biometric features for dependence, reduce it, bind keys, and measure their strength.

The names exported here are the public interface; the subpackages are internal. Each name is
imported on first use, so that the command line starts quickly and PyTorch stays optional.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "support.errors",
    "NoMatch": "support.errors",
    "UnbraidWarning": "support.errors",
    "Templates": "data.templates",
    "load": "data.loading",
    "Clique": "independence.clique",
    "max_clique": "independence.clique",
    "joint_test": "independence.joint",
    "HSICPenalty": "networks.hsic_penalty",
    "make_transform": "transforms.factory",
    "load_transform": "transforms.storage",
    "Scheme": "binding.scheme",
    "Record": "binding.record",
    "audit": "studies.audit",
    "AuditResult": "studies.audit_result",
    "assess": "studies.assess",
    "compare": "studies.compare",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unbraid' has no attribute {name!r}")
    return getattr(import_module(f"unbraid.{_HOMES[name]}"), name)
