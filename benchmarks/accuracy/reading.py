"""Questions on a folder of articles (XQuAD).

Usage: python -m benchmarks.accuracy.reading SET..., each a folder with docs/ and questions.jsonl. "Right" means that
the answer holds a gold text. F1 is SQuAD's, over characters for Chinese.
"""

import re
from argparse import Namespace
from collections import Counter
from statistics import mean

from benchmarks.accuracy.common import half, options, report, start
from benchmarks.accuracy.sets import attempts, read_set
from orchestrator.evaluation.scoring import Outcome


def tokens(text: str) -> list[str]:
    words = re.findall(r"[\u3400-\u9fff]|[^\s\u3400-\u9fff]+", re.sub(r"[^\w\s]", "", text.lower()))
    return [word for word in words if word not in ("a", "an", "the")]


def f1(outcome: Outcome) -> float:
    got, golds = tokens(outcome.got), [tokens(str(gold)) for gold in outcome.expected["answers"]]
    return max(2 * (Counter(got) & Counter(gold)).total() / (len(got) + len(gold) or 1) for gold in golds)


async def main(args: Namespace) -> None:
    for path in args.sets:
        entries = half(read_set(path, "questions.jsonl", "docs"), args)
        made = await report(path.name, attempts(entries, args.seconds), args)
        if scores := [0 if each.late else f1(each.outcome) for each in made]:
            print(f"  F1 {mean(scores):.0%}, exact {scores.count(1)} of {len(scores)}")


if __name__ == "__main__":
    start(main, options(__doc__))
