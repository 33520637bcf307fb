"""Moving every record's secret from one device key to another."""

import sqlalchemy as sa

from unbraid.store.sealing import Wrapper
from unbraid.store.tables import header, records
from unbraid.store.turn import Turn
from unbraid.support.errors import InputError
from unbraid.support.progress import progress

# Small enough that a server does not take a door with a slow token for one that hangs.
_BATCH = 50


def rotate(turn: Turn, old: Wrapper, new: Wrapper) -> None:
    """The turn is one transaction, so all of this happens or none."""
    total = turn.execute(sa.select(sa.func.count()).select_from(records)).scalar_one()
    update, last = records.update().where(records.c.id == sa.bindparam("number")), 0
    batch = records.select().order_by(records.c.id).limit(_BATCH)
    with progress("Rotating", total) as advance:
        while rows := turn.execute(batch.where(records.c.id > last)).all():
            moved = []
            for row in rows:
                if (secret := old.unwrap(row.secret, row.owner, row.data)) is None:
                    raise InputError(
                        f"Nothing was rotated: the record {row.name!r} of the user {row.owner!r} "
                        "is damaged. Remove it, and rotate again."
                    )
                moved.append({"number": row.id, "secret": new.wrap(secret, row.owner, row.data)})
            new.confirm()
            turn.execute(update, moved)
            last = rows[-1].id
            advance(len(rows))
    turn.execute(header.update().values(device_check=new.check))
    turn.note("", "rotate", "done")
