"""Fits evidence into a prompt. Nothing is shortened while the model's card has room, and what was shortened is said."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from orchestrator_contracts.model import ModelCard, Prompt
from orchestrator_contracts.selection import Selection

DOCUMENT = "the document"
"""The key of a request that is a document. No task's id has a space."""
_MARK = "… [shortened: ask for less to see the rest]"
_SHORTEST = 200


@dataclass(frozen=True)
class Fitted:
    prompt: Prompt
    unseen: list[str]
    """The keys of the texts that it does not hold whole."""


def fit(
    write: Callable[[Mapping[str, str]], Prompt],
    texts: Mapping[str, str],
    card: ModelCard,
    squeeze: int,
    given: Collection[str] = (),
    latest: Collection[str] = (),
) -> Fitted:
    """`write` makes the prompt from the texts, by key. Each is whole if it fits beside those before it.

    Of the rest, those `given` share the room that is left. The `latest` can be asked for in smaller parts, so they
    get a sample. Any other keeps its start, which is the same in every prompt, so that the journal stores it once.
    """
    wanted, sample = sum(map(len, texts.values())), card.prompt_chars // 8
    if not squeeze and wanted <= card.prompt_chars and size(whole := write(texts)) <= card.prompt_chars:
        return Fitted(whole, [])
    taken = size(write(dict.fromkeys(texts, " ")))
    room = min(max(card.prompt_chars - taken, sample), wanted)
    room >>= squeeze * (squeeze + 1) // 2  # a half, an eighth, a 64th: the card may be far from the truth
    sizes = {key: min(len(text), _SHORTEST) for key, text in texts.items()}
    spare = max(room - sum(sizes.values()), 0)
    for key, text in texts.items():
        if (rest := len(text) - sizes[key]) <= spare:
            sizes[key], spare = len(text), spare - rest
    unseen = [key for key, text in texts.items() if sizes[key] < len(text)]
    sharing = [key for key in unseen if key in given or key in latest]
    for key in sharing:
        sizes[key] += min(spare // len(sharing), spare if key in given else sample)
    return Fitted(write({key: clip(text, sizes[key]) for key, text in texts.items()}), unseen)


def split_notes(selection: Selection, sure: int) -> tuple[dict[str, str], dict[str, str]]:
    """What capabilities say of their data: the starts, which are always shown, and the rest, to be fitted."""
    notes = {f"Data for {name}:\n": guide.notes for name, guide in selection.guides.items() if guide.notes}
    return {key: key + text[:sure] for key, text in notes.items()}, {key: text[sure:] for key, text in notes.items()}


def size(prompt: Prompt) -> int:
    return sum(len(turn.text) + 1 for turn in prompt.turns)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - len(_MARK), 0)] + _MARK
