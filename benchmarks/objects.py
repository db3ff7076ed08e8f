"""How steady the objects of a still scene are under fresh shot noise, and how long they take on one core.

python benchmarks/objects.py samples/table
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from pol_stereo_ros import StereoPipeline, StereoSettings
from pol_stereo_ros.grasping.picks import Picks
from pol_stereo_ros.grasping.warming import warm_up
from pol_stereo_ros.io.scenes import Scene
from pol_stereo_ros.objects.scene import SceneFusion
from pol_stereo_ros.objects.shapes import Shape

FULL_WELL = 2500  # electrons
PERIOD_S = 1 / 24


def with_shot_noise(rng: np.random.Generator, frame: np.ndarray) -> np.ndarray:
    white = np.iinfo(frame.dtype).max
    electrons = frame.astype(np.float32) * (FULL_WELL / white)
    electrons += np.sqrt(electrons) * rng.standard_normal(frame.shape, np.float32)
    return np.rint(electrons * (white / FULL_WELL)).clip(0, white).astype(frame.dtype)


def wander(shapes: list[Shape]) -> dict[str, float]:
    """The largest distances of one glass's centre and axis from their medians."""
    centres_m, axes = np.array([x.centre_m for x in shapes]), np.array([x.axis for x in shapes])
    usual_axis = np.median(axes, axis=0)
    cosines = axes @ usual_axis / np.linalg.norm(usual_axis)
    return {
        "frames": len(shapes),
        "centre_mm": round(1000 * float(np.linalg.norm(centres_m - np.median(centres_m, axis=0), axis=1).max()), 2),
        "axis_deg": round(float(np.degrees(np.arccos(cosines.clip(-1, 1))).max()), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scene", type=Path, help="a folder with left.png, right.png and their YAML files")
    parser.add_argument("--frames", type=int, default=50)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warm_up()
    scene, rng = Scene(arguments.scene), np.random.default_rng(0)
    pipeline, fusion = StereoPipeline(StereoSettings()), SceneFusion()
    frames, cameras = scene.frames(), scene.cameras()
    shapes_by_id, times_ms = defaultdict(list), []
    for number in range(arguments.frames):
        left, right = (with_shot_noise(rng, frame) for frame in frames)
        result = pipeline(left, right, cameras)
        start_s = time.thread_time()
        glasses = Picks(fusion.update(result.objects, number * PERIOD_S), result.settings).glasses
        times_ms.append(1000 * (time.thread_time() - start_s))
        for glass in glasses:
            shapes_by_id[glass.id].append(glass.shape)
    figures = {
        "glasses": len(glasses),
        "objects_and_grasps_ms": round(float(np.median(times_ms)), 1),
        "by_id": {number: wander(shapes) for number, shapes in sorted(shapes_by_id.items())},
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
