"""A result as the files that `pol-stereo infer` writes."""

import json
from pathlib import Path

from ..grasping.description import describe_glass, describe_support
from ..grasping.picks import PairObjects
from ..io.calibration import write_camera
from ..io.files import write_atomically, write_image
from ..io.meshes import write_cloud, write_mesh
from ..io.pictures import as_bytes, summary_sheet
from .result import StereoResult


def _write_json(path: Path, value: object) -> None:
    write_atomically(path, (json.dumps(value, indent=1) + "\n").encode())


def _write_objects(folder: Path, objects: PairObjects) -> None:
    entries = [describe_glass(glass) | {"mesh": f"object_{glass.label}.ply"} for glass in objects.glasses]
    for glass, entry in zip(objects.glasses, entries, strict=True):
        write_mesh(folder / entry["mesh"], *glass.shape.mesh)
    _write_json(folder / "objects.json", entries)
    _write_json(folder / "support.json", describe_support(objects.support))


def write_result(folder: Path, result: StereoResult) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    images = {
        "depth.tiff": result.depth_m,
        "disparity.tiff": result.disparity_px,
        "transparency.png": as_bytes(result.mask),
        "labels.png": result.objects.labels,
        "confidence.png": as_bytes(result.confidence),
        "occlusion.png": as_bytes(result.occlusion),
        "preview.png": summary_sheet(result.view.preview, result.overlay, result.depth_m, result.objects_overlay),
    }
    for name, image in images.items():
        write_image(folder / name, image)
    write_camera(folder / "camera_info.yaml", result.rig.left, "depth")
    write_cloud(folder / "cloud.ply", result.points_m, result.overlay)
    _write_objects(folder, result.objects)
