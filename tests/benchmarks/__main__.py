"""`python -m tests.benchmarks [NAME [PART...]]`: one benchmark, or all in turn."""

import subprocess
import sys
from pathlib import Path

scripts = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if '"__main__"' in path.read_text())
if sys.argv[1:] and sys.argv[1] not in scripts:
    sys.exit(f"the benchmarks are {', '.join(scripts)}")
failed = []
for name in sys.argv[1:2] or scripts:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}", *sys.argv[2:]]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
