"""The layout of the summary that `embed` prints."""

from unbraid.report.page import Fact, Page, Section
from unbraid.studies.embed import Census, EmbedResult, take_census
from unbraid.support.text import counted


def page(result: EmbedResult) -> Page:
    census = take_census(result.images)
    facts = [Fact("Embedded", described(census), f"layout: {result.images.layout}")]
    if result.n_left_out:
        facts.append(Fact("Left out", counted(result.n_left_out, "image"), "of persons trained on"))
    verdict = (
        f"Wrote {counted(census.images, 'embedding')} of {result.n_features:,} features "
        f"to {result.output}."
    )
    images, advice = Section("Images", facts), f"Next, run `unbraid audit {result.output}`."
    return Page("Embeddings", verdict, images, [images], result.warnings, advice)


def described(census: Census) -> str:
    """`72 images, 12 identities, 2 persons`."""
    parts = [counted(census.images, "image")]
    if census.identities is not None:
        parts.append(counted(census.identities, "identity", "identities"))
    if census.persons is not None and census.persons != census.identities:
        parts.append(counted(census.persons, "person"))
    return ", ".join(parts)
