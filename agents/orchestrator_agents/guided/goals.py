"""A part of a request on its way to being a task, with what each specialist's data holds of it."""

import re
from dataclasses import dataclass, field

from orchestrator_agents.guided import wording
from orchestrator_capabilities.terms import STOP_WORDS, terms
from orchestrator_contracts.calls import Guide
from orchestrator_contracts.figures import figures

ANALYST, RESEARCHER, CALCULATOR = BUILT_IN = ("analyst", "researcher", "calculator")
WRITER, ASSISTANT = "writer", "assistant"

Holdings = dict[str, Guide]
"""By specialist."""
_NEW_CLAUSE = wording.words("needs?|gets?|receives?|wants?")


@dataclass(eq=False)
class Goal:
    text: str
    evidence: Holdings = field(default_factory=dict)
    agent: str = ""
    needs: list["Goal"] = field(default_factory=list)

    @property
    def words(self) -> set[str]:
        return set(terms(self.text)) - wording.GENERIC

    def guide(self, agent: str) -> Guide:
        return self.evidence.get(agent, Guide())

    def held_by(self, agent: str) -> set[str]:
        return set(self.guide(agent).matched) - wording.GENERIC

    def says(self, *any_of: re.Pattern[str]) -> bool:
        return any(words.search(self.text) for words in any_of)

    def own_words(self, wanted: set[str]) -> str:
        """Those that have these terms, as they were written."""
        return " ".join(
            word for word in dict.fromkeys(re.findall(r"\w+", self.text)) if wanted.intersection(terms(word))
        )

    def rows_named(self) -> str:
        """The stretch of it that picks rows of the tables: after "every", if it says that, up to the last word held."""
        words = re.findall(r"[\w$€£¥.,/-]*\w|/", self.text)
        after_every = next((n + 1 for n, word in enumerate(words) if word.lower() in ("all", "every", "each")), 0)
        held = [n for n, word in enumerate(words) if set(terms(word)) & self.held_by(ANALYST)]
        if not held:
            return ""
        after_every *= after_every <= held[-1]
        first = after_every or held[0]
        # A word just before may narrow the rows, and a figure after may too.
        held = [n for n in held if n >= first]
        held = held[
            : next((k for k in range(1, len(held)) if _NEW_CLAUSE.search(" ".join(words[held[k - 1] : held[k]]))), None)
        ]
        first -= bool(first and not after_every and terms(words[first - 1]) and not words[first - 1].endswith("ing"))
        last = max(held[-1], *(n for n, word in enumerate(words) if n == first or (n > first and figures(word))))
        while first < last and words[first].lower() in STOP_WORDS:
            first += 1
        last += 2 * (words[last + 1 : last + 2] == ["or"])
        return " ".join(words[first : last + 1])

    @property
    def function(self) -> str:
        """The user's function that it is for."""
        return "" if self.agent == ANALYST else self.guide(self.agent).subject

    @property
    def acts(self) -> bool:
        return self.guide(self.agent).acts

    @property
    def is_built_in(self) -> bool:
        return self.agent in (*BUILT_IN, WRITER) and not self.function

    @property
    def passage(self) -> str:
        """The sentence of the documents that is nearest to it."""
        return self.guide(RESEARCHER).notes

    @property
    def is_ranking(self) -> bool:
        """It gives a row's name, and the figure that the row was ranked by."""
        return self.agent == ANALYST and self.says(wording.RANKS)

    @property
    def is_count(self) -> bool:
        """Of rows or of units such as hours, as opposed to money."""
        measure = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.guide(ANALYST).measure)
        is_units = wording.UNITS.search(measure) and not re.search("(?i)price|cost|value|rate|pay", measure)
        is_rows = not measure and not self.says(wording.HOW_MUCH)
        return self.agent == ANALYST and bool(self.says(wording.COUNTS) or is_units or is_rows)

    @property
    def gives_figure(self) -> bool:
        if self.agent == RESEARCHER:
            return bool(figures(self.passage)) and not wording.NAMES_SOMETHING.match(self.text)
        return self.agent != WRITER and (self.is_ranking or not wording.NAMES_SOMETHING.match(self.text))


def words_of(goals: list[Goal]) -> set[str]:
    return {word for goal in goals for word in goal.words}
