"""Every figure in the README, one benchmark after another.

A run that is in `stored/` is not made again.
"""

import subprocess
import sys
from pathlib import Path

# The final tables, but for the two whose rows mostly repeat.
UNREPEATED = "nyc_green_taxi fremtpl2 diabetes130 santander_satisfaction connect4"
SECTIONS = (
    "local.py svm",
    "search.py against_everything lightgbm",
    "slow_learners.py speed_up",
    f"league.py never_worse booster {UNREPEATED}",
    "league.py never_worse booster kddcup99 skin",
    "parts.py scale 1",
    "league.py picture",
)

if __name__ == "__main__":
    for section in SECTIONS:
        print(f"\n## {section}", flush=True)
        script, *names = section.split()
        subprocess.run([sys.executable, Path(__file__).with_name(script), *names], check=True)
