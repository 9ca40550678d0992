"""`python -m benchmarks [--rivals] [NAME ...]` runs each benchmark in a process of its own.

Those named `rivals_*` need other runtimes, and run only with `--rivals`. `soak` and `fakes` take
minutes, and run only when they are named. Those that need a folder of clones are run as modules:
`python -m benchmarks.replay FOLDER`.
"""

import os
import pkgutil
import platform
import subprocess
import sys
import time
from pathlib import Path

ONLY_BY_NAME = ("soak", "fakes", "replay", "content_ops_sites")

names = [argument for argument in sys.argv[1:] if argument != "--rivals"]
modules = pkgutil.iter_modules([str(Path(__file__).parent)])
found = sorted({module.name for module in modules} - {"__main__", "harness"})
if unknown := set(names) - set(found):
    sys.exit(f"There is no benchmark {min(unknown)}. There are: {', '.join(found)}")

print(
    f"Python {platform.python_version()}, {os.cpu_count()} cores, "
    f"{platform.system()} {platform.machine()}"
)
failed = []
for name in names or [name for name in found if name not in ONLY_BY_NAME]:
    if name.startswith("rivals") == ("--rivals" in sys.argv):
        print(f"\n# {name}", flush=True)
        started = time.monotonic()
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
        print(f"({time.monotonic() - started:.0f} s)", flush=True)
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
