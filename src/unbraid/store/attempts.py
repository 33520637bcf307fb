"""Counting attempts, in the same way for users and for names that nobody has."""

import sqlalchemy as sa

from unbraid.store.tables import strangers
from unbraid.store.turn import Row, Turn

FREE_ATTEMPTS = 3
# The delay doubles from the first to the longest, which allows 24 guesses a day.
FIRST_DELAY, LONGEST_DELAY = 30, 3600

# Unknown names have a table of their own, so a flood of them touches no user's count. It never
# grows: a name takes a slot in the group that its tag picks.
_GROUPS, _GROUP_SLOTS, _TAG_BYTES = 1024, 8, 6
_IN_GROUP = strangers.c.slot.between(sa.bindparam("first"), sa.bindparam("last"))
_GROUP = strangers.select().where(_IN_GROUP)
_CHANGE_SLOT = strangers.update().filter_by(slot=sa.bindparam("which"))


def make_slots(connection: sa.Connection) -> None:
    slots = sa.select(sa.literal(0, sa.Integer).label("slot")).cte(recursive=True)
    following = slots.c.slot + 1
    slots = slots.union_all(sa.select(following).where(following < _GROUPS * _GROUP_SLOTS))
    # A time that is no whole number takes its full eight bytes in SQLite, as a real one will.
    empty = sa.select(slots.c.slot, sa.literal(bytes(_TAG_BYTES)), sa.literal(0), sa.literal(0.5))
    connection.execute(strangers.insert().from_select(strangers.columns.keys(), empty))


def seconds_to_wait(count: Row, now: float) -> float:
    """For a row with `failures` and `failed_at`. It is 0 if an attempt is allowed."""
    if count.failures < FREE_ATTEMPTS:
        return 0.0
    delay = min(FIRST_DELAY << min(count.failures - FREE_ATTEMPTS, 32), LONGEST_DELAY)
    return float(max(0, delay - max(0, now - count.failed_at)))


def count_attempt(turn: Turn) -> float:
    """Count an attempt as failed, and return 0; or, if none is allowed, the seconds to wait."""
    tag, first = turn.tag[:_TAG_BYTES], int.from_bytes(turn.tag[-2:]) % _GROUPS * _GROUP_SLOTS
    group = turn.execute(_GROUP, {"first": first, "last": first + _GROUP_SLOTS - 1})
    # The name's own slot, or else the one that has least to forget. A user needs none.
    slot = min(group, key=lambda x: (x.tag != tag, x.failures, x.failed_at))
    count = (user := turn.user()) or slot
    failures = count.failures if user or slot.tag == tag else 0
    wait = seconds_to_wait(count, turn.now) if failures else 0.0
    # If the clock was set back, a delay runs from now.
    failed_at = min(count.failed_at, turn.now) if wait else turn.now
    values = {"failures": failures if wait else failures + 1, "failed_at": failed_at}
    if user:
        turn.change_user(values)
    else:
        turn.execute(_CHANGE_SLOT, {"which": slot.slot, "tag": tag, **values})
    return wait
