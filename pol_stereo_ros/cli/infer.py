"""`pol-stereo infer`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..io.calibration import read_camera, write_camera
from ..io.files import read_frame, write_image
from ..io.ply import write_cloud
from ..pictures import as_bytes, summary_sheet
from ..pipeline import StereoPipeline
from ..result import StereoResult
from ..settings import StereoSettings
from .flags import add_flags, from_flags


def configure(parser: ArgumentParser) -> None:
    for side in ("left", "right"):
        parser.add_argument(f"--{side}", type=Path, required=True, help=f"the raw frame, or a pattern such as {side}_{{angle}}.png")
        parser.add_argument(f"--{side}-info", type=Path, required=True, help="its calibration")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write to")
    add_flags(parser, StereoSettings)


def _write(folder: Path, result: StereoResult) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    images = {
        "depth.tiff": result.depth_m,
        "disparity.tiff": result.disparity_px,
        "transparency.png": as_bytes(result.mask),
        "confidence.png": as_bytes(result.confidence),
        "occlusion.png": as_bytes(result.occlusion),
        "preview.png": summary_sheet(result.view.preview, result.overlay, result.depth_m, result.confidence),
    }
    for name, image in images.items():
        write_image(folder / name, image)
    write_camera(folder / "camera_info.yaml", result.rig.left, "depth")
    write_cloud(folder / "cloud.ply", result.points_m, result.overlay)


def run(arguments: Namespace) -> None:
    cameras = read_camera(arguments.left_info), read_camera(arguments.right_info)
    left, right = read_frame(arguments.left), read_frame(arguments.right)
    result = StereoPipeline(from_flags(arguments, StereoSettings))(left, right, cameras)
    _write(arguments.out, result)
    print(f"{arguments.out}: depth for {np.isfinite(result.depth_m).mean():.0%} of the pixels, glass on {result.mask.mean():.0%}")
