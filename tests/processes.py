"""Real processes for the tests that kill them."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "it ended too soon"
        time.sleep(0.005)


@contextmanager
def running(*arguments):
    """`python -m` in a process that is killed at the end, with its children."""
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], stderr=subprocess.DEVNULL
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in [parent := psutil.Process(process.pid), *parent.children(recursive=True)]:
                member.kill()
        process.wait()
