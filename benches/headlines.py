"""Every figure in the README, one benchmark after another."""

import subprocess
import sys
from pathlib import Path

SECTIONS = (
    "slow_learners.py speed_up",
    "league.py gaps",
    "search.py against_everything lightgbm",
    "parts.py scale",
    "league.py picture",
)

if __name__ == "__main__":
    for section in SECTIONS:
        print(f"\n## {section}", flush=True)
        script, *names = section.split()
        subprocess.run([sys.executable, Path(__file__).with_name(script), *names], check=True)
