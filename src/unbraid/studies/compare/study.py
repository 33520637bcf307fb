"""The input and each method side by side, on identities that no method was fitted on."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.checks import constant_columns
from unbraid.data.splits import split_by_person
from unbraid.data.templates import Templates, as_templates, encode
from unbraid.studies.compare.kept import Shelf
from unbraid.studies.compare.rows import (
    GAMMAS,
    Protocol,
    Row,
    affordable,
    measure_row,
    with_values,
)
from unbraid.studies.result import Result, report_module
from unbraid.support.checks import real_number, whole_number
from unbraid.support.errors import InputError, MissingExtra, kept_warnings, require_torch, warn_of
from unbraid.support.files import PathLike
from unbraid.support.progress import track
from unbraid.support.text import listed
from unbraid.transforms.autoencoder import check_preset
from unbraid.transforms.base import Transform
from unbraid.transforms.factory import AUTOENCODERS, DEEP_METHODS, METHODS, make_transform
from unbraid.transforms.validation import repeated_identities

if TYPE_CHECKING:
    import pandas as pd

BASELINE = "baseline"
NOISE = "noise"
NOISE_LEVEL = 0.75
_MIN_IDENTITIES_A_SIDE = 4
_FEW_IDENTITIES = 30


@dataclass(frozen=True)
class Side:
    """The size of one side of a split."""

    samples: int
    identities: int
    persons: int

    @classmethod
    def of(cls, templates: Templates) -> "Side":
        rows = len(templates.values)
        identities = rows if templates.labels is None else len(np.unique(templates.labels))
        persons = identities if templates.groups is None else len(np.unique(templates.groups))
        return cls(rows, identities, persons)


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """`rows` has the baseline, each method, then the noise control.

    `features` has each row's held-out features, and `transforms` each method's fitted transform.
    """

    kind = "compare"

    rows: dict[str, Row]
    fitting: Side
    measuring: Side
    protocol: Protocol
    preset: str
    features: dict[str, NDArray[Any]] = field(repr=False)
    transforms: dict[str, Transform] = field(repr=False)
    gammas: tuple[float, ...] = GAMMAS
    warnings: tuple[str, ...] = ()

    def _figures(self) -> dict[str, Any]:
        return {
            "n_samples": self.fitting.samples + self.measuring.samples,
            "n_features": self.rows[BASELINE].width,
            "fitting": self.fitting,
            "measuring": self.measuring,
            **dataclasses.asdict(self.protocol),
            "preset": self.preset,
            "ideal_nec": 1 - self.protocol.alpha,
            "gammas": self.gammas,
            "rows": list(self.rows.values()),
        }

    def to_frame(self) -> "pd.DataFrame":
        """One line a method. Rates are fractions."""
        import pandas as pd

        frame = pd.DataFrame([_flat(row) for row in self.rows.values()]).set_index("method")
        return frame.astype({"key_bits": "Int64"})

    def to_csv(self) -> str:
        """`to_frame` as CSV text."""
        return str(self.to_frame().to_csv(float_format="%.6g", lineterminator="\n"))

    def to_latex(self) -> str:
        """The report's tables as LaTeX, which needs no package."""
        return str(report_module("compare").latex(self))


def compare(
    X: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    methods: Sequence[str] | None = None,
    n_components: int | Mapping[str, int | None] | None = None,
    preset: str = "fast",
    options: Mapping[str, Mapping[str, Any]] | None = None,
    fit_rows: Any = None,
    fit_share: float = 0.6,
    noise_control: bool = True,
    alpha: float = 0.025,
    frr: float = 0.10,
    enroll_samples: int = 3,
    clique_seconds: float = 1.0,
    keep: PathLike | None = None,
    random_state: int = 0,
) -> Comparison:
    """Fit each method on some persons, and measure it on the others.

    `methods=None` is all that are installed. `n_components` and `options` may be given by method;
    `preset` is the autoencoders'. `fit_rows` is a mask of the fitting rows, by default a random
    `fit_share` of the persons, out of a sample if the set is very large. Finished methods are kept
    in the folder `keep`, and used again.
    """
    templates = as_templates(X, labels, groups)
    protocol = Protocol(alpha, frr, enroll_samples, clique_seconds, random_state)
    _check(protocol)
    names, notes = installed_methods(methods, METHODS)
    planned = _plan(names, n_components, preset, options or {}, random_state)
    if fit_rows is None:
        templates = affordable(templates, random_state)
    mask = _fitting_mask(templates, fit_rows, fit_share, random_state)
    fitting, measuring = templates.take(mask), templates.take(~mask)
    shelf = Shelf(keep, templates, mask)

    rows, features, fitted = {}, {}, {}
    for name in track([BASELINE, *planned, *[NOISE] * noise_control], "Comparing"):
        with kept_warnings() as raised:
            if name in planned:
                fitted[name] = shelf.fitted(planned[name], fitting)
        if name in fitted and not _has_pairs(fitted[name], measuring):
            fault = f"{name} gives no two features that vary, so there are no pairs to test."
            if methods is not None:
                raise InputError(f"The method {fault} Give a --width (n_components in Python).")
            notes.append(f"Left out, because {fault}")
            del fitted[name]
            continue
        rows[name], features[name] = _row(
            name, fitted.get(name), fitting, measuring, protocol, shelf, raised
        )
    notes += _row_warnings(rows)
    if (persons := Side.of(measuring).persons) < _FEW_IDENTITIES:
        notes.append(
            f"Only {persons} persons were held out. The grouped test then detects little, so NEC "
            "flatters every row, and small differences between rows mean nothing."
        )
    return Comparison(
        rows,
        Side.of(fitting),
        Side.of(measuring),
        protocol,
        preset,
        features,
        fitted,
        warnings=warn_of([*templates.notes, *notes]),
    )


def installed_methods(
    methods: Sequence[str] | None, default: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The methods to run, and a warning if some of the default ones cannot."""
    if methods is None:
        deep = [name for name in default if name in DEEP_METHODS]
        try:
            require_torch("Training")
        except MissingExtra as error:
            return [m for m in default if m not in deep], [f"Left out: {listed(deep)}. {error}"]
        return list(default), []
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    for name in set(names) & set(DEEP_METHODS):
        require_torch(f"The method {name}")
    return [name for name in names if name not in (BASELINE, NOISE)], []


def _check(protocol: Protocol) -> None:
    real_number("alpha", protocol.alpha, 1e-12, 0.5)
    real_number("frr", protocol.frr, 0.001, 0.9)
    whole_number("enroll_samples", protocol.enroll_samples, 1)
    real_number("clique_seconds", protocol.clique_seconds, 0)
    whole_number("random_state", protocol.random_state, 0, 2**32 - 1)


def _plan(
    names: list[str],
    n_components: int | Mapping[str, int | None] | None,
    preset: str,
    options: Mapping[str, Mapping[str, Any]],
    random_state: int,
) -> dict[str, Transform]:
    check_preset(preset)
    widths = (
        n_components if isinstance(n_components, Mapping) else dict.fromkeys(names, n_components)
    )
    if unknown := sorted({*widths, *options} - {*METHODS, *names}):
        raise InputError(f"There is no method {unknown[0]!r}. Choose from: {', '.join(METHODS)}.")
    planned = {}
    for name in names:
        if (width := widths.get(name)) is not None:
            whole_number("n_components", width, 2)
        own = {**({"preset": preset} if name in AUTOENCODERS else {}), **options.get(name, {})}
        planned[name] = make_transform(name, width, random_state, **own)
    return planned


def _fitting_mask(
    templates: Templates, fit_rows: Any, fit_share: float, random_state: int
) -> NDArray[np.bool_]:
    labels = templates.require_labels("A comparison")
    if fit_rows is None:
        real_number("fit_share", fit_share, 0.01, 0.99)
        fit_rows = split_by_person(
            labels, templates.groups, fit_share=fit_share, random_state=random_state
        )
    mask = np.asarray(fit_rows)
    if mask.dtype != bool or mask.shape != labels.shape:
        raise InputError(f"fit_rows must be {len(labels):,} booleans, one for each row.")
    persons = encode(labels if templates.groups is None else templates.groups)
    if shared := len(np.intersect1d(persons[mask], persons[~mask])):
        raise InputError(
            f"fit_rows puts {shared:,} of the persons on both sides. Keep each person's rows "
            "together, or the figures would be measured on people that the methods have seen."
        )
    for side, rows in (("fitting", mask), ("measuring", ~mask)):
        if (count := repeated_identities(templates.take(rows))) < _MIN_IDENTITIES_A_SIDE:
            raise InputError(
                f"A comparison needs at least {_MIN_IDENTITIES_A_SIDE} identities with two or more "
                f"rows on each side of the split; the {side} side has {count}."
            )
    return mask


def _has_pairs(transform: Transform, measuring: Templates) -> bool:
    return transform.n_components_ - len(constant_columns(transform.transform(measuring))) > 1


def _row(
    name: str,
    transform: Transform | None,
    fitting: Templates,
    measuring: Templates,
    protocol: Protocol,
    shelf: Shelf,
    raised: list[str],
) -> tuple[Row, NDArray[Any]]:
    settings: dict[str, Any] = {}
    if transform is not None:
        settings = transform.settings()
    elif name == NOISE:
        rng = np.random.default_rng([protocol.random_state, 1])
        spread = NOISE_LEVEL * fitting.values.std(axis=0, dtype=np.float64)
        fitting, measuring = (
            with_values(side, side.values + spread * rng.standard_normal(side.values.shape))
            for side in (fitting, measuring)
        )
        settings = {"noise_level": NOISE_LEVEL}

    def measure() -> Row:
        row = measure_row(name, fitting, measuring, transform, protocol, settings)
        return dataclasses.replace(row, notes=(*raised, *row.notes))

    recipe = [dataclasses.asdict(protocol), transform and transform.get_params()]
    features = measuring.values if transform is None else transform.transform(measuring)
    return shelf.row(name, recipe, measure), features


def _row_warnings(rows: dict[str, Row]) -> list[str]:
    """Each note once, with the rows that it concerns."""
    concerned: dict[str, list[str]] = {}
    for row in rows.values():
        for note in row.notes:
            concerned.setdefault(note, []).append(row.method)
    return [f"{', '.join(methods)}: {note}" for note, methods in concerned.items()]


def _flat(row: Row) -> dict[str, Any]:
    low, high = row.recognition.eer_interval or (None, None)
    graphs = {
        f"{figure}_{null}": getattr(getattr(row, null), figure)
        for null in ("paper", "grouped")
        for figure in ("nec", "nmcs", "clique_size", "clique_proven")
    }
    return {
        "method": row.method,
        "width": row.width,
        **graphs,
        "mean_effect_size": row.grouped.mean_effect_size,
        "participation_ratio": row.participation_ratio,
        "components_99": row.components_99,
        "eer": row.recognition.eer,
        "eer_low": low,
        "eer_high": high,
        "key_bits": row.key_bits,
        "joint_p_value": row.joint_p_value,
        **{f"capacity_gamma_{g:g}": bits for g, bits in zip(GAMMAS, row.capacity, strict=True)},
    }
