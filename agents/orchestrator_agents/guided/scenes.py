"""Let a statement or a heading lend its subject to the questions after it, where they have none of their own.

"We are repainting the north rooms. How many is that, and what will it cost?" counts those rooms, and prices repainting.
"""

import re
from collections.abc import Sequence

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.clauses import Clause
from orchestrator_agents.guided.goals import ANALYST, RESEARCHER, WRITER, Goal
from orchestrator_contracts.figures import figures

_COUNTS_THEM = wording.words(r"^how many (?:\w+ )?(?:is that|are there\W*$)")


def in_their_scenes(clauses: Sequence[Clause], parts: Sequence[Goal]) -> list[Goal]:
    """The clauses that ask something."""
    goals: list[Goal] = []
    scene, is_first, is_priced = Goal(""), False, False
    for clause, part, following in zip(clauses, parts, [*parts[1:], Goal("")], strict=True):
        is_a_wish = (
            following.says(_COUNTS_THEM)
            and not part.says(wording.AGGREGATES, wording.ASKS_OUTRIGHT)
            and part.is_built_in
        )
        if (not clause.asks or is_a_wish) and not (part.agent == WRITER and part.says(wording.SAVES)):
            if part.held_by(ANALYST) or part.held_by(RESEARCHER):
                scene, is_first, is_priced = part, True, False
            continue
        is_vague = not (part.held_by(ANALYST) or part.held_by(RESEARCHER))
        has_rate = figures(scene.passage) and scene.held_by(RESEARCHER) - scene.held_by(ANALYST)
        if is_first and is_vague and has_rate and scene.held_by(ANALYST) and part.says(wording.PRICES):
            part = Goal(f"{part.text.rstrip('?')} if {scene.text.rstrip('.')}?", scene.evidence, RESEARCHER)
        elif is_first and scene.held_by(ANALYST) and _wants_rows(part, scene):
            part = _lent(part, scene, ANALYST, scene.rows_named())
        elif has_rate and not is_priced and part.says(wording.PRICES) and len(part.held_by(RESEARCHER)) < 2:
            part = _lent(part, scene, RESEARCHER, scene.own_words(scene.held_by(RESEARCHER)))
            part.text, is_priced = part.text.replace(" (", " in total (", not part.says(wording.APPLIES)), True
        elif is_first and is_vague and scene.held_by(RESEARCHER):
            part = _lent(part, scene, RESEARCHER, scene.own_words(scene.held_by(RESEARCHER)))
        goals.append(part)
        is_first = False
    return goals


def _wants_rows(part: Goal, scene: Goal) -> bool:
    if part.agent == RESEARCHER and part.held_by(RESEARCHER) - part.held_by(ANALYST) and not part.says(wording.COUNTS):
        return False
    is_stated = len(part.held_by(RESEARCHER)) > max(len(part.held_by(ANALYST)), 1)
    asks_of_rows = part.says(wording.AGGREGATES) or part.held_by(ANALYST) or scene.agent == ANALYST
    return bool(asks_of_rows and not is_stated and scene.held_by(ANALYST) - part.words)


def _lent(part: Goal, scene: Goal, agent: str, words: str) -> Goal:
    own, lent = part.guide(agent), scene.guide(agent)
    both = {"matched": [*own.matched, *lent.matched], "measure": own.measure or lent.measure}
    is_bare = re.fullmatch(r"(?i)how many\??|count", part.text)
    text = f"{part.text.rstrip('?')} {words if is_bare else f'({words})'}{'?' * part.text.endswith('?')}"
    return Goal(text, part.evidence | {agent: lent.model_copy(update=both)}, agent)
