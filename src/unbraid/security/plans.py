"""Whose each row is, and which of an identity's rows enrol and which probe."""

from dataclasses import dataclass

import numpy as np

from unbraid.data.identities import rows_by_code
from unbraid.data.labels import encode
from unbraid.support.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class Owners:
    """Each row's identity and person, numbered from 0.

    `later` marks rows from outside their identity's enrolment session, which follow its others.
    """

    identities: Indices
    persons: Indices
    later: Mask | None = None

    def plan(self, samples: int, probe_samples: int) -> "Plan":
        """Enrol from `samples` and probe with `probe_samples`, or fewer where the data is short."""
        sizes = np.bincount(self.identities)
        if self.later is not None:
            samples = min(
                samples, max(int(np.median(np.bincount(self.identities, ~self.later))), 1)
            )
        ordered = np.sort(sizes[sizes > 1])[::-1]
        # Some identities must have what is asked for: a tenth, and five if there are as many.
        size = (
            int(ordered[min(max(len(ordered) // 10, 5), len(ordered)) - 1]) if len(ordered) else 2
        )
        samples = min(samples, size - 1)
        probe_samples = min(probe_samples, size - samples)
        members = [
            rows
            for rows in rows_by_code(self.identities)
            if len(rows) >= samples + probe_samples
            and (self.later is None or not self.later[rows[:samples]].any())
        ]
        return Plan(samples, probe_samples, members)

    def lack(self, samples: int, probe_samples: int) -> str:
        """What an identity needs for such a plan, in words."""
        total = f"more than {samples + probe_samples - 1} samples"
        return (
            total if self.later is None else f"{total}, with {samples} in their enrolment session"
        )

    def probe_rows(self, plan: "Plan") -> list[Indices]:
        """For each row, the rows of the probe that it leads.

        A probe keeps to one session, and never mixes enrolled rows with spare ones.
        """
        spare = np.zeros(len(self.identities), np.intp)
        for rows in plan.members:
            spare[rows[plan.samples :]] = 1
        later = 0 if self.later is None else self.later
        joined = {}
        for rows in rows_by_code(encode(4 * self.identities + 2 * spare + later)):
            for place, row in enumerate(rows.tolist()):
                joined[row] = np.roll(rows, -place)[: plan.probe_samples]
        return [joined[row] for row in range(len(spare))]


@dataclass(frozen=True, eq=False)
class Plan:
    """Each of `members` lists an identity's rows: the first `samples` enrol, and the rest probe."""

    samples: int
    probe_samples: int
    members: list[Indices]
