"""A reconstruction in a process of its own, so that whoever started it stays responsive and can end it."""

import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

from .settings import ReconstructionSettings

MESH_NAME, PROGRESS_NAME, REPORT_NAME, LOG_NAME = "mesh.ply", "progress.txt", "report.json", "log.txt"
_NICENESS = 10  # live perception comes first


def _flags(settings: ReconstructionSettings) -> list[str]:
    values = {x.name.replace("_", "-"): getattr(settings, x.name) for x in fields(ReconstructionSettings)}
    return [f"--{'no-' * (not x)}{name}" if isinstance(x, bool) else f"--{name}={x}" for name, x in values.items()]


class JobProcess:
    def __init__(self, views: Path, folder: Path, settings: ReconstructionSettings) -> None:
        self.folder, self._cancelled = folder, False
        folder.mkdir(parents=True)
        command = [sys.executable, "-m", "pol_stereo_ros", "reconstruct", str(views), f"--out={folder}"]
        with (folder / LOG_NAME).open("wb") as log:
            self._process = subprocess.Popen([*command, *_flags(settings)], stdout=log, stderr=log)
        os.setpriority(os.PRIO_PROCESS, self._process.pid, max(_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))

    @property
    def state(self) -> str:
        """running, done, cancelled or failed."""
        code = self._process.poll()
        return "running" if code is None else "done" if code == 0 else "cancelled" if self._cancelled else "failed"

    @property
    def progress(self) -> float:
        path = self.folder / PROGRESS_NAME
        return float(path.read_text()) if path.exists() else 0.0

    @property
    def failure(self) -> str:
        if self._process.returncode < 0:
            return f"it was ended by signal {-self._process.returncode}; the machine may be out of memory"
        path = self.folder / LOG_NAME
        lines = path.read_text(errors="replace").strip().splitlines() if path.exists() else []
        return lines[-1].removeprefix("pol-stereo: ") if lines else "it left no log; the disk may be full"

    def cancel(self) -> None:
        """Its files are written atomically, so it needs no chance to tidy up."""
        self._cancelled = True
        self._process.kill()
        self._process.wait()
