"""Audit biometric features for dependence, reduce it, bind keys, and measure their strength.

The names exported here are the public interface; the subpackages are internal. Each name is
imported on first use, so that the command line starts quickly and PyTorch stays optional.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unbraid.binding.device_key import DeviceKey
    from unbraid.binding.record import Record
    from unbraid.binding.scheme import Scheme
    from unbraid.data.loading import load
    from unbraid.data.templates import Templates
    from unbraid.imaging.models.opening import load_extractor
    from unbraid.imaging.sets.finding import load_images
    from unbraid.independence.graph.clique.search import Clique, max_clique
    from unbraid.independence.joint import joint_test
    from unbraid.networks.hsic.penalty import HSICPenalty as HSICPenalty
    from unbraid.store.store import Store
    from unbraid.studies.assess.result import Assessment
    from unbraid.studies.assess.study import assess
    from unbraid.studies.audit.result import AuditResult
    from unbraid.studies.audit.study import audit
    from unbraid.studies.compare.result import Comparison
    from unbraid.studies.compare.study import compare
    from unbraid.studies.decorrelate.study import decorrelate
    from unbraid.studies.train import train
    from unbraid.support.errors import (
        BadCapture,
        InputError,
        Locked,
        NoMatch,
        UnbraidWarning,
        WrongDeviceKey,
    )
    from unbraid.transforms.factory import make_transform
    from unbraid.transforms.storage import load_transform

__version__ = "0.1.0"

# HSICPenalty is left out, so that a star import works without PyTorch.
__all__ = [
    "Assessment", "AuditResult", "BadCapture", "Clique", "Comparison", "DeviceKey", "InputError",
    "Locked", "NoMatch", "Record", "Scheme", "Store", "Templates", "UnbraidWarning",
    "WrongDeviceKey", "assess", "audit", "compare", "decorrelate", "joint_test", "load",
    "load_extractor", "load_images", "load_transform", "make_transform", "max_clique", "train",
]  # fmt: skip

_HOMES = {
    "Record": "binding.record",
    "Scheme": "binding.scheme",
    "Store": "store.store",
    "load": "data.loading",
    "Templates": "data.templates",
    "Clique": "independence.graph.clique.search",
    "max_clique": "independence.graph.clique.search",
    "joint_test": "independence.joint",
    "HSICPenalty": "networks.hsic.penalty",
    "Assessment": "studies.assess.result",
    "assess": "studies.assess.study",
    "audit": "studies.audit.study",
    "AuditResult": "studies.audit.result",
    "Comparison": "studies.compare.result",
    "compare": "studies.compare.study",
    "decorrelate": "studies.decorrelate.study",
    "load_images": "imaging.sets.finding",
    "load_extractor": "imaging.models.opening",
    "train": "studies.train",
    "DeviceKey": "binding.device_key",
    "BadCapture": "support.errors",
    "InputError": "support.errors",
    "Locked": "support.errors",
    "NoMatch": "support.errors",
    "UnbraidWarning": "support.errors",
    "WrongDeviceKey": "support.errors",
    "make_transform": "transforms.factory",
    "load_transform": "transforms.storage",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'unbraid' has no attribute {name!r}")
        if name == "HSICPenalty":
            import_module("unbraid.support.errors").require_torch(name)
        return getattr(import_module(f"unbraid.{_HOMES[name]}"), name)
