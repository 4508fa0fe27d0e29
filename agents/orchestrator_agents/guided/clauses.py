"""Cut a request into its clauses, each in the user's own words. Nothing is left out, and nothing is made up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.wording import LINK, NOUN_PHRASE, ORDER, PREPOSITION, QUESTION, WISH
from orchestrator_capabilities.sentences import sentence_spans

_ASK = rf"(?:{QUESTION}|{ORDER}|{WISH})\b"
_ASKS = re.compile(_ASK, re.IGNORECASE)
_LEAD_IN = re.compile(rf"(?:[\s\"“,]+|(?:and|plus|{wording.PLEASANTRY}|{LINK}|\(?\d\))(?![\w-]))*", re.IGNORECASE)
_LINKED = re.compile(rf"\b(?:{LINK})(?![\w-])", re.IGNORECASE)
_COURTESY = re.compile(
    r"^(?:(?:can|could|would|will) you |please |possibly |kindly |also |first |then "
    r"|(?:tell|give|show|get) (?:me|us) |let me know |(?:remind me|say|mention) (?=wh|how)"
    r"|(?:work|find|figure) out |look up "
    r"|(?:i|we)(?:'d| would)? (?:just |also )?(?:need|want|like)(?: to know)? (?!to )|i'm after )+"
    r"|,? ?\b(?:please|pls|for me|too|as well|thanks)\W*$",
    re.IGNORECASE,
)
_STOP = re.compile(rf"(?<=[?!;；])\s+|\s+(?=\(?[2-9]\) )|(?<=[a-z0-9]{{3}}\.)\s+(?={_ASK}|also|and|then)")
_TOPIC = re.compile(
    rf"(?P<topic>[^:?]{{1,100}}?)(?::\s+|\s[-–—]+\s|\.\.\.\s)"
    rf"|(?P<opening>(?:{PREPOSITION}|if|were we|suppose|given|assuming|among|across|between|since|before|[a-z]+ing)\b"
    rf"(?! wh| how).{{1,300}}?),\s+(?={_ASK})",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(
    r".{1,300}?\s(?=(?:let me know|tell me|(?:can|could) you"
    r"|(?:i|we) (?:need|would like|want) (?:the|to know|a count)|(?<=[,-] )how m(?:any|uch)"
    r"|(?:(?<=asks about )|(?<=asked about )|(?<=asking about ))the"
    rf"|(?:(?<=wondering )|(?<=to know )|(?<=asks )|(?<=asked )|(?<=asking )){QUESTION})\b)",
    re.IGNORECASE,
)
_JOINT = re.compile(
    rf"(?:,\s+|\s+(?=(?:and|plus|\+|as well as|along with|then),?\s)|，)"
    rf"(?:(?:and|so|plus|\+|as well as|along with|{LINK}),?\s+)*"
)
_VERB_AND_OBJECT = re.compile(
    rf"(?!{PREPOSITION} |all |each |both |half )[a-z]+ (?:(?:the|an?|it|them|him|her|me|us)\b|[A-Z])"
)
_GAPPED = re.compile(
    rf"(?:how many |how much |the same |the number (?!of )|what about )?(?:are |were |is |was )?({PREPOSITION}) (.+)",
    re.I,
)
_EACH_AND_TOGETHER = re.compile(
    r",? (?:(?:each|separately|individually|both),? and|and) "
    r"(?:both |all )?(?:together|combined|in total|altogether)\W*$",
    re.IGNORECASE,
)
_CHINESE_QUESTION = re.compile("多少|什么|[谁哪几吗]")
_OPEN_QUOTE = re.compile(r"(?<=\s)['\"‘“]\w[^'\"’”]*$")
_ASIDE = re.compile(r"\s\([^()]{1,100}\)\W*$")


@dataclass(frozen=True)
class Clause:
    text: str
    """With what it shares with its neighbours filled in."""
    start: int
    end: int
    asks: bool = True
    """If not, it only sets the scene."""
    linked: bool = False
    """It opens with a word such as "also", and so turns to something new."""


def clauses(request: str) -> list[Clause]:
    text = request.lower() if request.isupper() and len(request.lower()) == len(request) else request
    found: list[Clause] = []
    for clause in (clause for start, end in _sentences(text) for clause in _in_sentence(text, start, end)):
        if found and wording.ROUNDING.fullmatch(clause.text):
            found[-1] = replace(found[-1], end=clause.end)
        elif found and clause.asks and _GAPPED.fullmatch(clause.text) and len(clause.text.split()) < 6:
            found.append(replace(clause, text=_shared(found[-1].text.rstrip("?"), clause.text.rstrip("?"))[1]))
        else:
            found.append(clause)
    if any(clause.asks for clause in found):
        return found
    return [replace(clause, asks=True) for clause in found] or [Clause(request, 0, len(request))]


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    for start, end in sentence_spans(text):
        cuts = [start, *(stop.end() for stop in _STOP.finditer(text, start, end)), end]
        yield from (span for span in pairwise(cuts) if re.search(r"\w", text[slice(*span)]))


def _in_sentence(text: str, start: int, end: int) -> list[Clause]:
    at = _past_lead_in(text, start, end)
    linked = bool(_LINKED.search(text, start, at))
    found: list[Clause] = []
    condition, is_list = "", False
    if (opening := _TOPIC.match(text, at, end)) and not _OPEN_QUOTE.search(opening[0]):
        words, is_list = opening["topic"] or opening["opening"], bool(opening["topic"])
        is_aside = re.fullmatch(r"(?i:for|on) (?:my|our|the|another)(?: [a-z]+){1,4}", words)
        if not is_aside and (not is_list or re.match(rf"{PREPOSITION} ", words, re.IGNORECASE)):
            condition = words[0].lower() + words[1:]
        else:
            is_first_of_two = re.match(r"and |also ", text[opening.end() : end]) or (
                wording.COUNTS.search(words) and re.search(r"\b(?:both|each) ", text[opening.end() : end])
            )
            asks = is_first_of_two or (
                _ASKS.match(_COURTESY.sub("", words)) and not re.search("follow|things|help", words)
            )
            found.append(Clause(words, start, opening.end(), bool(asks), linked))
        at = _past_lead_in(text, opening.end(), end)
    elif wording.STATEMENT.match(text, at, end) and not _ASKS.match(text, at, end):
        preamble = _PREAMBLE.match(text, at, end)
        is_listed = text[:start].rstrip().endswith((";", ")"))
        if not (preamble or is_listed or re.search(rf"\?|\bhow m|, (?:and )?{_ASK}", text[at:end])):
            return [Clause(text[at:end], start, end, asks=False, linked=linked)]
        if preamble:
            found, at = [Clause(preamble[0].strip(), start, preamble.end(), False, linked)], preamble.end()

    together = _EACH_AND_TOGETHER.search(text, at, end)
    parts = _parts(text, at, together.start() if together else end, is_list)
    if not found:
        parts[0] = replace(parts[0], start=start, linked=linked)
    # Later clauses lean on the first, unless the condition is on them all.
    reach = len(parts) if re.match(rf"{PREPOSITION} |(?:looking|between|since|before) ", condition) else bool(condition)
    for index, part in enumerate(parts):
        whole = f"{part.text.rstrip('?')} {condition}{'?' * part.text.endswith('?')}"
        found.append(replace(part, text=whole) if index < reach else part)
    return [*found, Clause("What are they together?", together.start(), end)] if together else found


def _past_lead_in(text: str, start: int, end: int) -> int:
    lead_in = _LEAD_IN.match(text, start, end)
    return lead_in.end() if lead_in and re.search(r"\w", text[lead_in.end() : end]) else start


def _parts(text: str, start: int, end: int, is_list: bool) -> list[Clause]:
    parts: list[Clause] = []
    linked = False
    for joint in _JOINT.finditer(text, start, end):
        if joint.start() > start and _divides(text[start : joint.start()], joint[0], text[joint.end() : end], is_list):
            parts.append(Clause(text[start : joint.start()], start, joint.start(), linked=linked))
            start, linked = joint.end(), bool(_LINKED.search(joint[0]))
    parts.append(Clause(text[start:end], start, end, linked=linked))

    filled = [_COURTESY.sub("", part.text).strip(' ,;.!?"”') for part in parts]
    for index in range(1, len(filled)):
        filled[index - 1], filled[index] = _shared(filled[index - 1], filled[index])
    return [
        replace(part, text=words + "?" * bool(re.match(rf"{QUESTION}\b", words, re.I)))
        for part, words in zip(parts, filled, strict=True)
        if words
    ] or parts


def _divides(before: str, joint: str, after: str, is_list: bool) -> bool:
    """Whether a comma or an "and" stands between two clauses, and not within one."""
    if before.count("(") > before.count(")") or before.count('"') % 2:
        return False
    if _OPEN_QUOTE.search(before) and re.search(r"\S['’”](?!\w)", after):
        return False
    ends_an_aside = re.search(rf", {PREPOSITION} \w+$", before) and not _ASKS.match(after)
    if joint.strip() == "," and (ends_an_aside or re.match(r"where|when|whatever|regardless", after)):
        return False
    if joint == "，":
        return bool(_CHINESE_QUESTION.search(before) and _CHINESE_QUESTION.search(after))
    if _ASKS.match(after) or _LINKED.search(joint) or re.search(r"\+|along|well", joint):
        return not (before[-1:].isdigit() and after[:1].isdigit())
    if re.search(r"\b(?:between|both(?! \w+s$)|(?:sum|average|ratio) of)\b(?!.* and )", before, re.IGNORECASE):
        return False
    if re.match(rf"(?:{NOUN_PHRASE})\b", after):
        return not (before.split()[-1][0].isupper() and re.match(r"the [A-Z]\w*(?: [A-Z]\w*)*(?:\W*$|,| and)", after))
    if gapped := _GAPPED.match(after):
        # "In Oban, in the morning" is one thing, and "in the hall, in the loft" are two.
        the = f"{gapped[1]} the "
        only_narrows = joint.strip() == "," and after.startswith(the) and the not in before and " and " not in after
        return bool(re.search(rf"\b{gapped[1]} ", before, re.IGNORECASE)) and not only_narrows
    if "and" in joint and after.split()[:1] == before.lower().split()[:1]:  # "pay 7 and pay 8"
        return True
    is_name = after[:1].isupper() or after[:1].isdigit()
    # "Deposit on a tent, charge for a late return, and pegs in stock": phrases in a list, unlike "tea, rice and oil".
    item = re.match(rf"(?!{PREPOSITION} |\w+(?:ing|ed) |each |all |both )[a-z][^,]*", after)
    are_long = item and min(len(item[0].split(" and ")[0].split()), len(before.split())) > 2
    is_phrase = are_long and ", and " in joint + after
    is_item = "," in joint and not is_name and (is_list or bool(is_phrase))
    return is_item or ("and" in joint and bool(_VERB_AND_OBJECT.match(after)))


def _shared(first: str, second: str) -> tuple[str, str]:
    """Fill in a shared start, as in "rent for May and for June", or end, as in "the price and the weight of Tea"."""
    if re.fullmatch(rf"{PREPOSITION} (?:both|the two|all three)\b.{{0,30}}", second) and wording.ADDS.search(second):
        return first, "What are they together"
    if gapped := _GAPPED.fullmatch(second):
        places = list(re.finditer(rf"\b{gapped[1]} ", first, re.IGNORECASE))
        # Another preposition may do, but "how much to post them" is a question of its own.
        may_differ = not (second.startswith(gapped[1]) or re.match("how much to [a-z]", second))
        places = places or list(re.finditer(rf"\b{PREPOSITION} ", first) if may_differ else ())
        if places and not re.match(r"how|wh|them|those|these|all|total|ours|(?:that|it) (?:is|was|do)", gapped[2]):
            aside = _ASIDE.search(second)
            return first + (aside[0] if aside else ""), first[: places[-1].end()] + gapped[2]
    counted = re.fullmatch(r"(?i)(count|total|sum|add up) the .+( \w+)", first)
    if counted and re.fullmatch(rf"the .+{counted[2]}", second):
        return first, f"{counted[1]} {second}"
    tail = re.fullmatch(rf"the(?: \w+){{1,2}}( {PREPOSITION} (?:the )?[A-Z\d].*)", second)
    if tail and re.search(r"\bthe(?: [a-z]+){1,2}$", first) and not re.search(rf" {PREPOSITION} ", first):
        return first + tail[1], second
    return first, second
