"""Checks, with no model, that the package installed beside this Python runs a plan and holds the checkout's files."""

import json
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

COMMAND = Path(sys.executable).with_name("orchestrator")
CHECKOUT = Path(__file__).resolve().parent.parent
TASKS = [
    {"id": "count", "action": "sql", "params": {"query": "SELECT COUNT(*) AS n FROM orders WHERE status = 'returned'"}},
    {"id": "fee", "action": "search_documents", "params": {"query": "restocking fee"}},
]

Path("plan.json").write_text(json.dumps({"tasks": TASKS}))
run = json.loads(subprocess.check_output([COMMAND, "run", "Check", "--plan", "plan.json", "--files", "shop", "--json"]))
count, fee = run["tasks"]
assert (count["value"], "4.50" in str(fee["value"]), run["usage"]["model_calls"]) == ([{"n": 4}], True, 0), run
subprocess.check_call([COMMAND, "verify", run["run_id"]])
subprocess.check_call([COMMAND, "replay", run["run_id"]], stdout=subprocess.DEVNULL)

# A plan reads no prompt and starts no model, so their files could be missing unnoticed.
build = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
for package in map(Path, build["targets"]["wheel"]["packages"]):
    listing = ["git", "ls-tree", "-r", "--name-only", f"HEAD:{package}"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).splitlines():
        assert Path(sysconfig.get_path("purelib"), package.name, name).is_file(), f"{package / name} is not installed"
