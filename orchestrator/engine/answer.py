"""The answer as text. Only code's own lines begin at the margin, so a value can't pass for a row, a part or a gap."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from rich.cells import cell_len

from orchestrator_contracts.calls import SideEffect
from orchestrator_contracts.canonical import one_line, sole
from orchestrator_contracts.rendering import Format, labelled, render
from orchestrator_contracts.results import Part, TaskResult

_MAX_ROWS, _MAX_CHARS, _WIDEST, _ITEM_FIELDS = 200, 20_000, 40, 3
_NAMING_FIELDS = 2
LIKE_OURS = re.compile(r"^(?=\||- |Not answered|Conflict|Actions)")
_OUTCOMES = {"made": "Made", "refused": "Not made", "denied": "Not made", "unknown": "Not known whether made"}
_TASK_ID = re.compile(r"(?<=it rests on )\S+(?=, which)|(?<=result of )\S+(?=\. Make)|(?<=In )\S+(?=, \d+ of \d+ it)")


def paragraph(part: Part, results: list[TaskResult], attached: Collection[str]) -> str:
    """With the sources, marks and caveats of its results, which cover any rows that were left out too."""
    names = dict.fromkeys(f"attached {s.name}" if s.name in attached else s.name for r in results for s in r.sources)
    remarks = [f"[{', '.join(names)}]"] if names else []
    for result in (result for result in results if result.grounded is False):
        why = one_line("; ".join(result.doubts) or ", ".join(result.unsupported), 200)
        remarks.append(f"[unsupported: {why}" + ("]" if result.item is None else f", for {named(result)}]"))
    remarks += dict.fromkeys(f"({result.note})" for result in results if result.note and not result.not_taken)
    within, after = ("\n", "\n\n") if part.body.startswith(("|", "- ", "  ")) else (" ", " ")
    label = labelled(part.label, "").rstrip() + within if part.label else ""
    ours = " ".join(" ".join(remarks).split()) if results else part.body
    return (label + (part.body + after if results else "") + _TASK_ID.sub("an earlier step", ours)).rstrip()


def body(results: list[TaskResult]) -> str:
    """Of one result, or a fan-out's items: a table, a list, or a text."""
    records = [record for result in results for record in _records(result)]
    names = list(dict.fromkeys(name for record in records[:_MAX_ROWS] for name in record))
    if names[2:] and all(record.get(" ") == record.get(names[1], "") for record in records):
        del names[0]  # a bare item, which the value's first column repeats
    rows = [[" ".join(record.get(name, "").split()) for name in names] for record in records[:_MAX_ROWS]]
    given = {name: each.heading for result in results for name, each in result.formats.items()}
    headings = [one_line((given.get(name) or name).replace("_", " "), 80) for name in names]
    if any(headings):
        text = _table([[heading[:1].upper() + heading[1:] for heading in headings], *rows])
    elif len(records) > 1 or len(names) > 1:
        text = "\n".join(f"- {': '.join(row)}" for row in rows)
    else:
        lines = records[0][names[0]].strip().splitlines() or [""]
        text = "\n".join(f"  {line}" for line in lines) if lines[1:] or LIKE_OURS.match(lines[0]) else lines[0]
    if len(text) > _MAX_CHARS:
        return f"{text[:_MAX_CHARS].rstrip()}… (the rest is in the JSON result)"
    return f"{text}\n\n… {left:,} more rows are in the JSON result." if (left := len(records) - len(rows)) else text


def actions(effects: list[SideEffect]) -> str:
    """If they are too many to list, what was not made comes first, and the rest is counted."""

    def line(effect: SideEffect) -> str:
        whole = {name: int(v) for name, v in effect.params.items() if isinstance(v, float) and v.is_integer()}
        params = ", ".join(f"{name} {one_line(render(v), 80)}" for name, v in (effect.params | whole).items())
        call = f"{effect.action} ({one_line(params, 400)})" if params else effect.action
        return one_line(f"- {_OUTCOMES[effect.outcome]}: {call}. {effect.reason}", 800)

    if len(effects) <= _MAX_ROWS:
        return "\n".join(map(line, effects))
    ordered = sorted(effects, key=lambda effect: effect.outcome == "made")
    rest = ", ".join(
        f"{count:,} {outcome}" for outcome, count in Counter(e.outcome for e in ordered[_MAX_ROWS:]).items()
    )
    return "\n".join(map(line, ordered[:_MAX_ROWS])) + f"\n\n… and {rest}, which are in the JSON result."


def named(result: TaskResult) -> str:
    fields = list(result.item.items())[:_NAMING_FIELDS] if isinstance(result.item, dict) else [("", result.item)]
    return one_line(", ".join(f"{name.replace('_', ' ')} {render(value)}" for name, value in fields), 120)


def _records(result: TaskResult) -> Iterator[dict[str, str]]:
    """Cells by column. A bare value's column has no name, and the item's come first, unless the value repeats them."""
    item, only = result.item, next(iter(result.formats), "")
    value = "done" if result.value is None else sole(result.value) if item is None else result.value
    about = list(item.items())[:_ITEM_FIELDS] if isinstance(item, dict) else [] if item is None else [("", item)]
    for row in value if isinstance(value, list) and value else [value]:
        fields = row if isinstance(row, dict) and row else {"": row}
        own = {f"{name} ": one_line(render(cell), 80) for name, cell in about if fields.get(name or " ") != cell}
        yield own | {name: result.formats.get(name or only, Format()).write(cell) for name, cell in fields.items()}


def _table(rows: list[list[str]]) -> str:
    """In Markdown, padded so that it lines up unrendered too."""
    rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [min(_WIDEST, max(3, *map(cell_len, column))) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    padded = ((cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
