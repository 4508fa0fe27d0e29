"""Word problems (GSM8K), with no files.

Usage: python -m benchmarks.accuracy.arithmetic SET, a folder with cases.jsonl.
"""

from argparse import Namespace

from benchmarks.accuracy.common import half, options, report, start
from benchmarks.accuracy.sets import attempts, read_set


async def main(args: Namespace) -> None:
    for path in args.sets:
        await report(path.name, attempts(half(read_set(path), args), args.seconds), args)


if __name__ == "__main__":
    start(main, options(__doc__))
