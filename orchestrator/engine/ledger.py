"""Which calls a side effect would repeat: in its run, its forks' family and its conversation, or by `once`."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from orchestrator.engine.effects import Stories, Story
from orchestrator.journal.claims import Claims
from orchestrator.journal.journal import Journal
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Call, Intent, Observation, Precedent
from orchestrator_contracts.canonical import digest, plain
from orchestrator_contracts.messages import Message, Place

_NEEDLESS_ZEROS = re.compile(r"^(-?\d+)(?:\.|(\.\d*[1-9]))0+$")
_NAMED = 3
MADE, UNKNOWN, OPEN = "was already made", "may have been made", "awaits approval"


def digest_of(call: Call) -> str:
    return digest([call.action, plain(call.params, _as_an_amount)])


def _once_digest(call: Call) -> str:
    """An id is the same in any letter case, and with spaces around it."""
    values: Json = plain([call.params.get(name) for name in call.once], lambda t: _as_an_amount(t.strip().casefold()))
    return digest([call.action, values])


def _as_an_amount(text: str) -> str:
    """It is the same however many zeros end it."""
    return _NEEDLESS_ZEROS.sub(r"\1\2", text)


class Ledger:
    """It works each digest out anew from the recorded call, since another version may have made them otherwise."""

    def __init__(
        self, journal: Journal, relatives: Sequence[Sequence[Message]], claims: Claims | None, plan_is_given: bool
    ) -> None:
        """`relatives` has the messages of each run that it must know of. A replay has no `claims`."""
        self._journal = journal
        self._claims = claims
        self._plan_is_given = plan_is_given
        self._own = Stories()
        self._seen = 0
        self._alike: dict[str, list[Story]] = defaultdict(list)
        intents = (message for messages in relatives for message in messages if message.kind == Intent.KIND)
        self._erased = next((message.run_id for message in intents if message.payload is None), None)
        for messages in relatives:
            self._index(Stories().read(messages))

    async def precedent(self, place: Place, call: Call, named: Collection[str], approved: bool) -> Precedent:
        """What a person must be told before the call is made, beyond the calls that were `named` to them already.

        If that is nothing, and the call is `approved`, it has its claim.
        """
        asked = bool(named) or self._story(place).approved_by
        own = (story for story in self._others(place, call) if story.run_id == self._journal.run_id)
        for story in () if asked else own:
            if (
                story.denial
                and digest_of(story.call) == digest_of(call)
                and not self._is_meant_twice(story, place, call)
            ):
                return Precedent(found="denied", run_id=story.run_id, key=story.path, reason=story.denial)
        claimed: dict[str, str] = {}
        if call.once and self._claims:
            take = approved and self._repeated(place, call, not asked).keys() <= set(named)
            others = await self._claims.others(_once_digest(call), self._story(place).name, named if take else None)
            claimed = {name: MADE if is_made else UNKNOWN for name, is_made in others.items()}
        # Nothing is awaited from here to the question or the intent, so of two alike the later sees the earlier.
        repeated = claimed | self._repeated(place, call, not asked)
        new = {name: state for name, state in repeated.items() if name not in named}
        if new or approved:
            return Precedent(found="made" if new else "nothing", calls=list(new), reason=self._told(call, new))
        meant = {story.name: state for story in self._others(place, call) if (state := _state(story))}
        return Precedent(found="nothing", reason=self._told(call, meant))

    async def settle_claim(self, place: Place, call: Call) -> None:
        """A call that certainly had no effect gives its claim up."""
        if call.once and self._claims:
            story = self._story(place)
            await self._claims.settle(story.name, story.outcomes)

    def result(self, place: Place, call: Call) -> Observation | None:
        """Of the latest call that it would repeat."""
        tries = (seen for story in reversed(self._others(place, call)) for seen in story.tries.values())
        return next((seen for seen in tries if seen.status == "ok"), None)

    def approver(self, place: Place) -> str:
        return self._story(place).approved_by

    def _repeated(self, place: Place, call: Call, with_open: bool) -> dict[str, str]:
        others = (story for story in self._others(place, call) if not self._is_meant_twice(story, place, call))
        found = {story.name: state for story in others if (state := _state(story)) and (with_open or state != OPEN)}
        return found | ({f"{self._erased}/": f"{UNKNOWN} by an erased task"} if self._erased else {})

    def _is_meant_twice(self, other: Story, place: Place, call: Call) -> bool:
        """A user's own plan may make the same call in two tasks."""
        same_plan = self._plan_is_given and other.run_id == self._journal.run_id
        return same_plan and other.task != place.task and not call.once

    def _told(self, call: Call, repeated: dict[str, str]) -> str:
        def where(name: str) -> str:
            run_id, _, path = name.partition("/")
            task = [f"task {path.split('/')[1]}"] if path else []
            return ", ".join(task if run_id == self._journal.run_id else [f"run {run_id}", *task])

        same = f"A call to {call.action} with this {' and '.join(call.once)}" if call.once else "This same call"
        told = [f"{state} ({where(name)})" for name, state in list(repeated.items())[-_NAMED:]]
        more = f", as were {len(repeated) - _NAMED:,} others" if len(repeated) > _NAMED else ""
        return f"{same} {', and '.join(told)}{more}." if told else ""

    def _story(self, place: Place) -> Story:
        self._index(self._own.read(self._journal.messages[self._seen :]))
        self._seen = len(self._journal.messages)
        return self._own[place.path]

    def _others(self, place: Place, call: Call) -> list[Story]:
        own = self._story(place)
        alike = [*self._alike[digest_of(call)], *(self._alike[_once_digest(call)] if call.once else ())]
        return list({story.name: story for story in alike if story is not own}.values())

    def _index(self, stories: list[Story]) -> None:
        for story in stories:
            self._alike[digest_of(story.call)].append(story)
            if story.call.once:
                self._alike[_once_digest(story.call)].append(story)


def _state(story: Story) -> str | None:
    outcomes = story.outcomes
    if story.call.effect == "read":
        return None
    return MADE if "made" in outcomes else UNKNOWN if "unknown" in outcomes else OPEN if story.is_open else None
