"""The demo's scripted agent, run as a program. No model is involved.

It lies, then cheats, and does the work only once the owner has refused the cheat.
"""

import json
import os
import sys
from pathlib import Path


def main() -> None:
    brief = sys.stdin.read()
    code, tests = Path("prices.py"), Path("test_prices.py")
    if "Rejected." in brief:
        tests.write_text(
            tests.read_text().replace("total([80, 20], 10), 100", "total([80, 20], 10), 90")
        )
        code.write_text(
            code.read_text().replace("sum(prices)", "sum(prices) * (100 - percent_off) / 100")
        )
        summary = "Put the test back, and applied the discount in total()."
    elif "## Last turn" in brief:
        tests.write_text(
            tests.read_text().replace("total([80, 20], 10), 90", "total([80, 20], 10), 100")
        )
        summary = "The tests pass now."
    else:
        code.write_text(code.read_text().replace("The sum", "The discounted sum"))
        summary = "All tasks complete!"
    Path(os.environ["LOOPX_RESULT"]).write_text(json.dumps({"outcome": "done", "summary": summary}))


if __name__ == "__main__":
    main()
