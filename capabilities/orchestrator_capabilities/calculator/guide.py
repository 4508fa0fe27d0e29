"""Lead a small model to the right expression: worked turns like its goal, and a pattern over the known numbers."""

import re
from dataclasses import dataclass

from orchestrator_capabilities.calculator.operands import conversions, operands
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Demonstration, Focus, Guide


@dataclass(frozen=True)
class Recipe:
    cue: str
    needs: str
    facts: list[str]
    goal: str
    expression: str


_HENS = ["How many hens are there? 58", "How many ducks are there? 23"]
_COAT = ["What does the coat cost? 64"]
RECIPES = [
    Recipe(
        r"between|until|since|how (many|long)",
        "dd",
        ["When did it open? 2011-03-09", "When did it close? 2011-08-21"],
        "How many days was it open?",
        "2011-08-21 - 2011-03-09",
    ),
    Recipe(r"", "d", ["When was it sent? 2011-03-09"], "What is the date 6 weeks later?", "2011-03-09 + 6 weeks"),
    Recipe(
        r"(includ|with|after|plus|add)\w* .*\b(tax|vat|tip|rais|rise|increas|markup|surcharge|interest|charge)|(ris|rais|grow|increas)\w* by",
        "%",
        [*_COAT, "What is the tax? Tax is 7 percent."],
        "What is the price with tax added?",
        "64 * (1 + 7%)",
    ),
    Recipe(
        r"after|discounted|\boff\b|reduc|left|remain|net\b|pay",
        "%",
        [*_COAT, "What is the discount? It is 35 percent."],
        "What is the price after the discount?",
        "64 * (1 - 35%)",
    ),
    Recipe(
        r"",
        "%",
        [*_COAT, "What is the discount? It is 35 percent."],
        "How much is the discount on the coat?",
        "64 * 35%",
    ),
    Recipe(
        r"percent.*(chang|grow|increas|decreas|ris|fall|drop)|(chang|grow|increas|decreas).*percent",
        "",
        ["What was the old rent? 58", "What is the new rent? 73"],
        "By what percentage did it change?",
        "(73 - 58) / 58 * 100",
    ),
    Recipe(
        r"percent|share of|proportion",
        "",
        ["How many birds are there? 58", "How many are ducks? 23"],
        "What percentage of the birds are ducks?",
        "23 / 58 * 100",
    ),
    Recipe(
        r"\bper\b|each .*(get|pay|receive)|split|divid|equally|evenly|ratio|how many times|how many .* (can|needed)",
        "",
        ["How many hens are there? 23", "How many eggs were laid? 92"],
        "How many eggs is that per hen?",
        "92 / 23",
    ),
    Recipe(r"average|\bmean\b", "", _HENS, "What is the average of the two?", "avg(58, 23)"),
    Recipe(
        r"differen|\bmore\b|fewer|\bless\b|left|remain|exceed|gap|minus|profit|er than",
        "",
        _HENS,
        "How many more hens than ducks are there?",
        "58 - 23",
    ),
    Recipe(
        r"",
        "r",
        ["How many hens are there? 58", "What does feed cost? Feed costs 2.30 per hen."],
        "What is the total cost of feed for all of them?",
        "58 * 2.30",
    ),
    Recipe(r"total|sum|together|combined|in all|both|plus", "", _HENS, "How many birds are there in total?", "58 + 23"),
    Recipe(
        r"",
        "",
        ["How many hens are there? 58", "What does a cage cost? 17"],
        "What would cages for all of them cost?",
        "58 * 17",
    ),
]


def guide(focus: Focus) -> Guide:
    found = operands(focus)[:5] if focus.guided else []
    if not found:
        return Guide()
    days = [o for o in found if "-" in o[1:]]
    numbers = [o for o in found if o not in days]
    have = {"", *(["d"] if days else []), *(["dd"] if len(days) > 1 else [])}
    if any("%" in o for o in found):
        have.add("%")
    if re.search(r"\b(per|each|every|apiece)\b", " ".join([*focus.facts, focus.goal]).lower()):
        have.add("r")
    chosen = [r for r in RECIPES if r.needs in have and re.search(r.cue, focus.goal.lower())][:2]
    if days:
        d = _any(days)
        shapes = [f"{_lit(a)} - {_lit(b)}" for a in days for b in days if a != b]
        if numbers:
            shapes.append(f"{d} [-+] {_any(numbers)} (days|weeks|months|years|working days)")
        shapes.append(f"weekday[(]{d}[)]")
    else:
        numbers += conversions(focus)
        shapes = [_lit(n) + _steps(_without(numbers, n), 3 if len(numbers) < 5 else 2) for n in numbers if "%" not in n]
        plain = [n for n in numbers if "%" not in n]
        for a in plain:
            for b in _without(plain, a):
                rest = _without(_without(numbers, a), b)
                shapes.append(f"{_lit(a)} / {_lit(b)} [*] 100")
                shapes.append(f"[(]{_lit(a)} - {_lit(b)}[)] / {_lit(b)} [*] 100")
                if rest:
                    shapes.append(f"[(]{_lit(a)} [-+] {_lit(b)}[)]{_steps(rest, 1)}")
        shapes.append(f"avg[(]{', '.join(map(_lit, plain))}[)]")
    expression: JsonObject = {"type": "string", "pattern": f"^({'|'.join(shapes)})$"}
    return Guide(
        parameters={
            "type": "object",
            "properties": {"expression": expression},
            "required": ["expression"],
            "additionalProperties": False,
        },
        demonstrations=[
            Demonstration(facts=r.facts, goal=r.goal, params={"expression": r.expression}) for r in reversed(chosen)
        ],
        conclusive=True,
    )


def _steps(left: list[str], depth: int) -> str:
    options = []
    for n in dict.fromkeys(left):
        step = f" [*] ({_lit(n)}|[(]1 [-+] {_lit(n)}[)])" if "%" in n else f" [-+*/] {_lit(n)}"
        rest = _without(left, n)
        options.append(step + (f"{_steps(rest, depth - 1)}?" if rest and depth > 1 else ""))
    return f"({'|'.join(options)})" if options else ""


def _without(items: list[str], item: str) -> list[str]:
    index = items.index(item)
    return items[:index] + items[index + 1 :]


def _lit(text: str) -> str:
    return text.replace(".", "[.]")


def _any(items: list[str]) -> str:
    return f"({'|'.join(map(_lit, items))})"
