"""Every figure in the README, one benchmark after another. It takes about 20 minutes."""

import subprocess
import sys
from pathlib import Path

SECTIONS = (
    "slow_learners.py speed_up",
    "large.py worth",
    "search.py against_everything lightgbm",
    "parts.py scale",
    "curve.py delay",
)

if __name__ == "__main__":
    for section in SECTIONS:
        print(f"\n## {section}", flush=True)
        script, *names = section.split()
        subprocess.run([sys.executable, Path(__file__).with_name(script), *names], check=True)
