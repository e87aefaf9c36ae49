"""Lets a test decide when a driver, or a task, goes on."""

import time
from pathlib import Path


def wait_at(gate: str) -> None:
    print("GATE", gate, flush=True)
    while not Path("/tmp", gate).exists():
        time.sleep(0.2)
