"""Requests over folders of tables, documents and functions, on the configured model.

Usage: python -m benchmarks.accuracy.folders SET... A set is a folder with cases.jsonl, files/ and perhaps
orchestrator.toml, or a folder of such folders. Memory is read from Linux's /proc.
"""

import os
from argparse import Namespace

from benchmarks.accuracy.common import half, options, report, start
from benchmarks.accuracy.sets import attempts, read_set
from benchmarks.common import megabytes

MAX_CHARS = 800
"""Of an answer, since a dumped table holds any value."""


async def main(args: Namespace) -> None:
    for path in args.sets:
        await report(path.name, attempts(half(read_set(path, max_chars=MAX_CHARS), args), args.seconds), args)
    print(f"Peak memory: {megabytes(os.getpid(), 'VmHWM') / 1000:.2f} GB")


if __name__ == "__main__":
    start(main, options(__doc__))
