"""Who has made a `once` side effect. A claim outlives its run, and holds only a digest of the params."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from orchestrator.journal.store import Store
from orchestrator.journal.tables import CLAIMS
from orchestrator_contracts.owner import tag


@dataclass(frozen=True)
class Claims:
    store: Store
    projects: Sequence[str]
    """The project's tag, and then any that it had before."""
    tenant: str

    async def others(self, effect: str, call: str, allowed: Collection[str] | None) -> dict[str, bool]:
        """The other calls that claim this effect, and whether each is known to have made it.

        If all of them are `allowed`, this call claims it too. The loser of a race looks again.
        """
        keys = [tag(project, self.tenant, effect) for project in self.projects]
        while True:
            with suppress(IntegrityError):
                return await self.store.commits.write(partial(_claim, keys, call, allowed), durable=False)

    async def settle(self, call: str, outcomes: set[str]) -> None:
        statement = update(CLAIMS).values(made="made" in outcomes) if outcomes & {"made", "unknown"} else delete(CLAIMS)
        own = statement.where(CLAIMS.c.call == call)
        await self.store.commits.write(lambda connection: connection.execute(own).close(), durable=False)


def _claim(keys: list[str], call: str, allowed: Collection[str] | None, connection: Connection) -> dict[str, bool]:
    rows = connection.execute(select(CLAIMS).where(CLAIMS.c.key.in_(keys)).order_by(CLAIMS.c.number)).all()
    others = {row.call: row.made for row in rows if row.call != call}
    if allowed is not None and others.keys() <= set(allowed) and len(others) == len(rows):
        number = rows[-1].number + 1 if rows else 1
        connection.execute(insert(CLAIMS), {"key": keys[0], "number": number, "call": call, "made": False})
    return others
