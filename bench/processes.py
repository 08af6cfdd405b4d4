"""Runs one program at a time, and measures it."""

import json
import os
import resource
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# What a program printed as JSON, by name.
Measurements = dict[str, Any]


class CommandError(Exception):
    """A program exited with an error."""


@dataclass
class CommandResult:
    output: str
    seconds: float
    peak_mb: float

    def parse_json(self) -> Measurements:
        measurements: Measurements = json.loads(self.output)
        return measurements


def get_peak_megabytes(usage: resource.struct_rusage) -> float:
    """Peak resident memory, which macOS counts in bytes and Linux in kilobytes."""
    units_per_megabyte = 1024**2 if sys.platform == "darwin" else 1024
    return usage.ru_maxrss / units_per_megabyte


def run_command(*arguments: object) -> CommandResult:
    """Shows the command on standard error, where the program's own notes go too."""
    command = [str(word) for word in arguments]
    print("$", shlex.join(command), file=sys.stderr)
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        # Unlike `Popen.wait`, this reports the memory of this child alone.
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise CommandError(f"status {process.returncode} from {shlex.join(command)}")
    return CommandResult(output, seconds, get_peak_megabytes(usage))


def run_script(name: str, *arguments: object) -> CommandResult:
    """Runs a script of this directory."""
    return run_command(sys.executable, Path(__file__).with_name(name), *arguments)
