"""The whole path from embeddings to an assessed key, on synthetic data."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numpy.typing import NDArray

from unbraid.binding.scheme import Scheme
from unbraid.data.splits import split_by_person
from unbraid.data.synthetic import entangled_embeddings
from unbraid.data.templates import Templates, encode
from unbraid.studies.assess.result import Assessment
from unbraid.studies.assess.study import assess
from unbraid.studies.audit.result import AuditResult
from unbraid.studies.audit.study import audit
from unbraid.studies.demo.fingers import FingerKey, finger_key
from unbraid.studies.result import Result
from unbraid.support.errors import NoMatch
from unbraid.transforms.factory import make_transform

_ENROLMENT_SAMPLES = 3
_WIDTH = 56
_CLIQUE_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Demonstration(Result):
    """Everything is measured on persons that the transform and the scheme did not see."""

    kind = "demo"

    source: str
    audit: AuditResult
    transformed_audit: AuditResult
    owner_got_key: bool
    stranger_got_key: bool
    assessment: Assessment
    fingers: FingerKey
    warnings: tuple[str, ...] = ()


def demo_embeddings() -> Templates:
    return entangled_embeddings(800, 6, 128, sources=64, correlation=0.75)


def demo_vein_embeddings(folder: Path) -> Templates:
    """Train on generated veins, and leave the images in `folder`/veins unless that exists."""
    from unbraid.studies.demo.images import synthetic_vein_templates

    with TemporaryDirectory(dir=folder, prefix=".unbraid-") as scratch:
        templates = synthetic_vein_templates(Path(scratch), unseen_persons=100)
        if not (folder / "veins").exists():
            shutil.move(Path(scratch, "veins"), folder / "veins")
    return templates


def demonstrate(templates: Templates, source: str, folder: Path) -> Demonstration:
    """Audit, decorrelate, calibrate, enrol, verify and assess; then bind a key to a finger."""
    is_fitting = split_by_person(templates.require_labels("The demo"), templates.groups)
    fitting, unseen = templates.take(is_fitting), templates.take(~is_fitting)
    before = audit(unseen, clique_seconds=_CLIQUE_SECONDS)
    transform = make_transform("linear", min(before.n_features, _WIDTH)).fit(fitting)
    after = audit(unseen.with_values(transform.features(unseen)), clique_seconds=_CLIQUE_SECONDS)
    scheme = Scheme.fit(
        fitting, None, key_bits=None, enroll_samples=_ENROLMENT_SAMPLES, transform=transform
    )
    identities = encode(unseen.require_labels("The demo"))
    owner, stranger = (unseen.values[identities == own] for own in (0, identities.max()))
    key, record = scheme.enroll(owner[:_ENROLMENT_SAMPLES], device_key=False)

    def opens(samples: NDArray[Any]) -> bool:
        try:
            return scheme.verify(record, samples[_ENROLMENT_SAMPLES:]) == key
        except NoMatch:
            return False

    assessment = assess(scheme, unseen, effort="quick")
    return Demonstration(
        source, before, after, opens(owner), opens(stranger), assessment, finger_key(folder)
    )
