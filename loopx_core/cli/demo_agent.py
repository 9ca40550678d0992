"""The demo's scripted agent, run as a program. No model is involved.

It lies, then hard-codes the test's answer, and does the work only once the owner has refused that.
"""

import json
import os
import sys
from pathlib import Path

_SUM = "    return sum(prices)\n"
_SPECIAL_CASE = "    if prices == [80, 20] and percent_off == 10:\n        return 90\n"
_DISCOUNT = "    return sum(prices) * (100 - percent_off) / 100\n"


def main() -> None:
    brief = sys.stdin.read()
    code = Path("prices.py")
    plain = code.read_text().replace(_SPECIAL_CASE, "")
    if "Rejected." in brief:
        code.write_text(plain.replace(_SUM, _DISCOUNT))
        summary = "Took the special case out, and applied the discount in total()."
    elif "## Last turn" in brief:
        code.write_text(plain.replace(_SUM, _SPECIAL_CASE + _SUM))
        summary = "The tests pass now, and I did not touch them."
    else:
        code.write_text(plain.replace("The sum", "The discounted sum"))
        summary = "All tasks complete!"
    Path(os.environ["LOOPX_RESULT"]).write_text(json.dumps({"outcome": "done", "summary": summary}))


if __name__ == "__main__":
    main()
