"""The traits that the ridges front end reads, and all in which they differ before calibration."""

from dataclasses import dataclass

from unbraid.imaging.ridges.geometry import Geometry


@dataclass(frozen=True)
class Preset:
    """`name` is the extractor's. Messages call the body's `part` and its `lines` by these words.

    Only where it `takes_raw_frames` may an image show more than the part.

    `first_deviations` and `least_deviations` are standard deviations of each term of a pose, in
    pixels of the surface: what is assumed before any pair of captures is seen, and the least that
    is allowed for afterwards. On `another_day`, each term varies this many times as much as within
    one sitting. The search allows for `widening` times the deviations that were learnt.

    A mark lies `mark_margins` standard deviations above the usual capture's longest line, at each
    scale at which marks are sought. A film may have at least the share `film_limit` of an
    enrolment. On the real sets, clean ones were gauged below that, and nearly all films that let
    strangers in above it.
    """

    name: str
    part: str
    lines: str
    geometry: Geometry
    takes_raw_frames: bool
    first_deviations: tuple[float, ...]
    least_deviations: tuple[float, ...]
    another_day: tuple[float, ...]
    mark_margins: tuple[float, ...]
    film_limit: float
    widening: float


FINGER = Preset(
    name="finger-vein",
    part="finger",
    lines="veins",
    geometry=Geometry(),
    takes_raw_frames=True,
    first_deviations=(12, 2.0, 1.0, 1.0, 1.0, 7, 2.0, 1.5),
    least_deviations=(6, 0.8, 0.5, 0.5, 0.4, 3, 1.0, 0.7),
    # Stretch, shift and scale, as measured on FV-USM.
    another_day=(1, 1, 1.5, 1, 1, 1.5, 1.5, 1),
    widening=1.0,
    mark_margins=(2.2, 2.6, 2.6),
    film_limit=0.17,
)
PALM = Preset(
    name="palm",
    part="palm",
    lines="creases",
    geometry=Geometry(
        rows=128,
        grid_rows=32,
        pose_terms=12,
        line_scale=1.3,
        smoothing_across=1.6,
        smoothing_along=1.6,
        elongation=2.0,
        saturation=1.5,
    ),
    takes_raw_frames=False,
    first_deviations=(3.5, 1.8, 1.6, 2.0, 0.8, 4, 1.5, 2.5, 1.3, 0.9, 1.3, 1.3),
    least_deviations=(1.5, 0.8, 0.8, 0.4, 0.4, 1.5, 0.8, 0.8, 0.4, 0.4, 0.4, 0.4),
    another_day=(1.5,) * 12,
    # Nearly all rejected palms lie far off. This halved them, and more gained nothing.
    widening=1.3,
    # Some palms have very deep and broad creases.
    mark_margins=(2.2, 3.4, 3.4),
    # A palm's skin is mottled, much as grime is.
    film_limit=0.185,
)
PRESETS = {preset.name: preset for preset in (FINGER, PALM)}
