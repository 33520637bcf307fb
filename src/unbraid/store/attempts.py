"""Counting attempts, in the same way for users and for names that nobody has."""

import sqlalchemy as sa

from unbraid.store.tables import strangers, users
from unbraid.store.turn import Row, Turn

FREE_ATTEMPTS = 3
# The delay doubles from the first to the longest, which allows 24 guesses a day.
FIRST_DELAY, LONGEST_DELAY = 30, 3600

# Unknown names have a table of their own, so a flood of them touches no user's count. It never
# grows: a name takes a slot in the group that its tag picks.
_GROUPS, _GROUP_SLOTS, _TAG_BYTES = 1024, 8, 6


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
    if count := turn.user():
        update, failures = users.update().filter_by(tag=turn.tag), count.failures
    else:
        tag, first = turn.tag[:_TAG_BYTES], int.from_bytes(turn.tag[-2:]) % _GROUPS * _GROUP_SLOTS
        group = strangers.select().where(strangers.c.slot.between(first, first + _GROUP_SLOTS - 1))
        # The name's own slot, or else the one that has least to forget.
        count = min(turn.execute(group), key=lambda x: (x.tag != tag, x.failures, x.failed_at))
        update = strangers.update().filter_by(slot=count.slot).values(tag=tag)
        failures = count.failures if count.tag == tag else 0
    wait = seconds_to_wait(count, turn.now) if failures else 0.0
    if not wait:
        turn.execute(update.values(failures=failures + 1, failed_at=turn.now))
    elif count.failed_at > turn.now:
        # The clock was set back, so the delay runs from now.
        turn.execute(update.values(failed_at=turn.now))
    return wait
