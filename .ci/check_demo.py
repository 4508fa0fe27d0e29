"""Runs the demo request on the embedded model, with the command installed beside this Python, and checks its values."""

import json
import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("orchestrator")
REQUEST = "How many orders were returned, what is the restocking fee, and what do the fees for those orders come to?"

run = json.loads(subprocess.check_output([COMMAND, "run", REQUEST, "--files", "shop", "--json"]))
print(run["answer"])
count, fee, total = run["tasks"]
assert (count["value"], "4.50" in fee["value"], total["value"]) == (4, True, 18)
assert total["needs"] == [count["id"], fee["id"]]
assert all(task["grounded"] for task in run["tasks"])
assert run["usage"]["model_calls"] > 0
subprocess.check_call([COMMAND, "verify", run["run_id"]])
subprocess.check_call([COMMAND, "replay", run["run_id"]], stdout=subprocess.DEVNULL)
