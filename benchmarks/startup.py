"""`orchestrator --help` against importing LangGraph. Usage: python -m benchmarks.startup PYTHON_WITH_LANGGRAPH"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"LANGSMITH_TRACING": "false"})
    return time.perf_counter() - start


if __name__ == "__main__":
    ours = [str(Path(sys.executable).with_name("orchestrator")), "--help"]
    theirs = [sys.argv[1], "-c", "from langgraph.graph import StateGraph"]
    rounds = [(seconds(ours), seconds(theirs)) for _ in range(16)][1:]
    help_time, import_time = (median(times) for times in zip(*rounds, strict=True))
    print(f"--help {help_time:.3f} s, LangGraph {import_time:.3f} s, ratio {help_time / import_time:.2f}")
