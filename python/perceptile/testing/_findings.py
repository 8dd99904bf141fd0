"""Runs the worker, and collects what it found."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from perceptile._errors import Error
from perceptile.testing._request import Request


def findings_of(request: Request, time_limit: float, *, is_supervised: bool = False) -> dict[str, Any]:
    """A supervisor limits and ends this process's group, so the worker must then stay in it."""
    start = time.monotonic()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}
    with TemporaryDirectory() as folder:
        # The worker rewrites this file as each gate starts, with that gate as failed.
        file, log = Path(folder, "findings.json"), Path(folder, "log")
        command = [sys.executable, "-m", "perceptile.testing._worker", json.dumps(asdict(request)), str(file)]
        with (
            log.open("w") as output,
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                process_group=None if is_supervised else 0,
            ) as worker,
        ):
            try:
                ending = f"ended with exit code {worker.wait(time_limit)}"
            except subprocess.TimeoutExpired:
                ending = f"took over {time_limit:g} s"
            finally:
                if worker.returncode is None:
                    (os.kill if is_supervised else os.killpg)(worker.pid, signal.SIGKILL)
        ending = f"the worker {ending}\n{log.read_text(errors='replace')[-2000:]}"
        findings: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {"error": ending}
    if "error" in findings:
        raise Error(findings["error"])
    for gate in findings["gates"]:
        gate["detail"] = gate["detail"] or ending
    return findings | {"seconds": time.monotonic() - start}
