"""Runs a command that prints JSON, and measures it."""

import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    answer: dict[str, Any]
    seconds: float
    cores: float
    peak_mb: float


def measure(command: list[str]) -> Run:
    with tempfile.TemporaryFile() as printed:
        began, peak_kb = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=printed)
        # The peak that wait4 reports is never under this script's own, so it is read while the command runs.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peaks = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak_kb = max([peak_kb, *map(int, peaks)])
            time.sleep(0.005)
        seconds, (_, status, usage) = time.perf_counter() - began, ended
        process.returncode = os.waitstatus_to_exitcode(status)
        # An audit that finds items to repair exits with 1.
        if process.returncode not in (0, 1):
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        return Run(json.load(printed), seconds, (usage.ru_utime + usage.ru_stime) / seconds, peak_kb / 1024)
