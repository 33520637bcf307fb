"""Which rows fit, which enrol, and which pairs are tried: one type under every study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbraid.data.splits import given_split
from unbraid.data.templates import Templates
from unbraid.data.trial_lists import TrialList, as_trial_list
from unbraid.support.arrays import Mask
from unbraid.support.errors import InputError, option
from unbraid.support.text import counted, listed, natural_key


@dataclass(frozen=True, eq=False)
class Protocol:
    """How a set of rows is to be measured. A part that was not asked for is None.

    `fitting` marks the rows that methods may learn from, and `enrolling` those of each identity's
    enrolment session. `notes` are for the study's warnings.
    """

    fitting: Mask | None = None
    enrolling: Mask | None = None
    trials: TrialList | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        templates: Templates,
        *,
        split: Any = None,
        enroll_session: Any = None,
        trials: Any = None,
    ) -> "Protocol":
        """Read a study's options against its rows.

        Args:
            templates: The rows. Their sessions are used where there are two or more.
            split: A column's name, a file, or one entry a row, that says "train" or "test".
            enroll_session: The session to enrol in; by default each identity's first.
            trials: A trial list's file, or triples of two samples and whether they match.
        """
        fitting = None if split is None else given_split(templates, split)
        enrolling, notes = _enrolling_rows(templates, enroll_session)
        pairs = None if trials is None else as_trial_list(trials, templates)
        if pairs is not None and (wrong := pairs.disagreements(templates.labels)):
            notes.append(
                f"The labels contradict {counted(wrong, 'trial')} of the list, whose word is "
                "taken. Check that the samples are named as in the list."
            )
        return cls(fitting, enrolling, pairs, tuple(notes))

    def take(self, rows: NDArray[Any]) -> "Protocol":
        """The protocol of `templates.take(rows)`. Trials that need other rows are left out."""
        trials, notes = self.trials, self.notes
        trials = trials and trials.take(rows)
        if self.trials and trials is not None and len(trials) < len(self.trials):
            notes += (
                f"Only {len(trials):,} of the {counted(len(self.trials), 'trial')} are among the "
                "rows measured on, so the list's EER is not comparable with a published one.",
            )
        return Protocol(
            None if self.fitting is None else self.fitting[rows],
            None if self.enrolling is None else self.enrolling[rows],
            trials,
            notes,
        )

    def held_out(self, templates: Templates) -> tuple[Templates, "Protocol"]:
        """The measuring side of `templates` and its protocol; everything, without a split."""
        if self.fitting is None:
            return templates, self
        return templates.take(~self.fitting), self.take(~self.fitting)


def _enrolling_rows(templates: Templates, wanted: Any) -> tuple[Mask | None, list[str]]:
    if templates.sessions is None or templates.labels is None:
        if wanted is not None:
            raise InputError(
                f"{option('enroll_session')} needs each row's identity and session. Add a column "
                f"called 'session', or give {option('sessions', '--session-column')}."
            )
        return None, []
    names, sessions = np.unique(templates.sessions, return_inverse=True)
    spellings = [natural_key(str(name).strip()) for name in names.tolist()]
    identities = np.unique(templates.labels, return_inverse=True)[1]
    if wanted is None:
        ranks = np.argsort(sorted(range(len(names)), key=spellings.__getitem__))[sessions]
        first = np.full(identities.max() + 1, len(names))
        np.minimum.at(first, identities, ranks)
        enrolling = ranks == first[identities]
    elif (spelling := natural_key(str(wanted).strip())) in spellings:
        enrolling = sessions == spellings.index(spelling)
    else:
        raise InputError(
            f"There is no session '{wanted}' to enrol in. The sessions are "
            f"{listed(names.tolist())}."
        )
    if len(np.intersect1d(identities[enrolling], identities[~enrolling])):
        # Only names that differ in one number tell their order.
        ordered = wanted is not None or (
            len({tuple(each[::2]) for each in spellings}) == 1 and len(spellings[0]) == 3
        )
        note = (
            f"The sessions' names do not tell their order, so '{templates.sessions[enrolling][0]}' "
            f"is taken to come first. Give {option('enroll_session')} to choose."
        )
        return enrolling, [] if ordered else [note]
    return None, [
        "No identity has samples both in its enrolment session and in another, so there are no "
        "across-session rates. Captures from another day are usually harder."
    ]
