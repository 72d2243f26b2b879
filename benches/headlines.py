"""Every figure in the README, one benchmark after another. It takes about an hour and a half."""

import subprocess
import sys
from pathlib import Path

SECTIONS = (
    "slow_learners.py speed_up",
    "large.py worth",
    "sizes.py whole_job",
    "distilling.py losses",
    "search.py against_everything",
    "parts.py scale",
    "selection.py accuracy",
    "curve.py delay",
)

if __name__ == "__main__":
    for section in SECTIONS:
        print(f"\n## {section}", flush=True)
        script, name = section.split()
        subprocess.run([sys.executable, Path(__file__).with_name(script), name], check=True)
