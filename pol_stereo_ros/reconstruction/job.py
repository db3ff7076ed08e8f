"""A whole reconstruction: from a folder of views to a folder of results."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from ..base.errors import InputError
from ..io.files import write_atomically, write_image
from ..io.meshes import write_mesh
from ..io.outputs import adopt_run, check_outputs, own_outputs
from ..io.scans import view_folders
from ..polarization.stokes import default_device
from .checks import check_handedness
from .fitting import Fitting, read_checkpoint
from .hull import find_bounds
from .layouts import read_subject
from .process import MESH_NAME, REPORT_NAME
from .progress import Progress
from .review import Review, review
from .selection import repeated_poses
from .settings import ReconstructionSettings
from .subject import Subject
from .surface import extract_mesh
from .verdict import objection, warnings

_log = logging.getLogger(__name__)
_CHECKPOINT_NAME = "checkpoint.pt"
_PREVIEW_NAME = "preview.png"
_RESULT_NAMES = (MESH_NAME, REPORT_NAME, _PREVIEW_NAME)
_OUTPUT_NAMES = (*_RESULT_NAMES, _CHECKPOINT_NAME)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Threads wait for each other thousands of times a second, so one that loses its core holds up them all."""
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])
        torch.set_flush_denormal(False)


def _mirrored(subject: Subject) -> Subject:
    flip = np.array([1, -1], np.float32)
    return subject._replace(views=[replace(view, polarization=view.polarization * flip) for view in subject.views])


def _evidence(subject: Subject, reviewed: Review, repeats: dict[str, str]) -> dict[str, Any]:
    poses = subject.poses
    return {
        "warnings": warnings(subject, reviewed, repeats),
        "views": len(subject.views),
        "silhouette_iou": round(reviewed.silhouette_iou, 4),
        "aop_error_deg": round(reviewed.aop_error_deg, 2),
        "strong_aop_error_deg": round(reviewed.strong_aop_error_deg, 2),
        "given_ray_miss_px": poses.given_miss_px and round(poses.given_miss_px, 2),
        "ray_miss_px": poses.miss_px and round(poses.miss_px, 2),
        "hand_eye": poses.hand_eye_report(),
        "pose_scatter": poses.scatter,
        "left_out": poses.left_out | dict.fromkeys(subject.without_pose, "it has no pose"),
        "repeated_poses": repeats,
        "unused": list(subject.unused),
        "per_view": {
            view.name: reviewed.views[view.name]._asdict() | {"world_from_cam": view.world_from_cam.tolist()}
            for view in subject.views
        },
    }


def _write_report(out: Path, report: dict[str, Any]) -> None:
    write_atomically(out / REPORT_NAME, json.dumps(report, indent=1).encode() + b"\n")


def reconstruct(
    views: Path,
    out: Path,
    settings: ReconstructionSettings,
    mirror_angles: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Writes the mesh, a preview and the report, which it returns. A checkpoint in `out` is resumed.

    Raises InputError if the mesh cannot be trusted. A refusal before the fit leaves `out` as it was.
    One after it leaves the preview and the report, and no mesh.
    """
    start_s = time.monotonic()
    progress = progress or Progress()
    if read_checkpoint(out / _CHECKPOINT_NAME):
        adopt_run(out, "reconstruct", _CHECKPOINT_NAME, _RESULT_NAMES)
    check_outputs(out, "reconstruct", _OUTPUT_NAMES)
    with _threads(settings.threads):
        repeats = repeated_poses(view_folders(views))
        subject = read_subject(views, settings, progress)
        subject = _mirrored(subject) if mirror_angles else subject
        bounds = find_bounds(subject.views, subject.floor)
        if settings.mean_weight or settings.covariance_weight:
            check_handedness(subject.views)
        fitting = Fitting(subject, bounds, settings, default_device(), progress)
        with own_outputs(out, "reconstruct", _OUTPUT_NAMES):
            fitting.run(out / _CHECKPOINT_NAME)
            reviewed = review(fitting.field, fitting.pool, subject.views, settings, progress)
            for name in _RESULT_NAMES:
                (out / name).unlink(missing_ok=True)
            write_image(out / _PREVIEW_NAME, reviewed.picture)
            evidence = _evidence(subject, reviewed, repeats)
            if cause := objection(subject, reviewed):
                _write_report(out, {"verdict": "refused", "cause": cause} | evidence)
                raise InputError(f"{cause}; see {out / _PREVIEW_NAME}")
            mesh = extract_mesh(fitting.field, bounds, subject.floor)
            report = {
                "verdict": "trusted" if subject.poses.miss_px is not None else "unchecked",
                "seconds": round(time.monotonic() - start_s, 1),
                "faces": len(mesh.faces),
                "watertight": bool(mesh.is_watertight),
                "hollows": fitting.hollows,
                "bounds": mesh.bounds.tolist(),
                "cell_size": fitting.field.cell * bounds.unit,
                "settings": asdict(settings) | settings.plan._asdict(),
            } | evidence
            write_mesh(out / MESH_NAME, mesh.vertices, mesh.faces)
            _write_report(out, report)
    for warning in evidence["warnings"]:
        _log.warning("%s", warning)
    return report
