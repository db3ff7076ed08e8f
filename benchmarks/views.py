"""What a camera on an arm gains by looking from several places before it picks, on rendered scenes.

python benchmarks/views.py runs/views
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import trange

from pol_stereo_ros import StereoPipeline, StereoSettings
from pol_stereo_ros.evaluation.objects import ObjectErrors, compare_objects, object_figures
from pol_stereo_ros.io.scenes import Scene
from pol_stereo_ros.objects.finding import GlassObjects
from pol_stereo_ros.objects.settings import TrackingSettings
from pol_stereo_ros.objects.shapes import pose_from
from pol_stereo_ros.objects.tracking import Tracker
from pol_stereo_ros.simulation.dataset import SceneSettings, write_scene
from pol_stereo_ros.simulation.library import Library
from pol_stereo_ros.simulation.rigs import PlacedRig
from pol_stereo_ros.simulation.scenes import random_scene
from pol_stereo_ros.simulation.shapes import turn

SIZE_PX = 512, 384
LAYOUTS = "workbench", "crowd"
LOOKS_DEG = (-35, 15), (35, 15), (0, 0)  # round the middle of the bench, and higher up; the last one is judged
POSE_ERROR_DEG, POSE_ERROR_M = 0.1, 0.001  # about and along each axis


def turned(rig: PlacedRig, heading_deg: float, rise_deg: float) -> PlacedRig:
    rotation = turn(0, 0, np.radians(heading_deg)) @ turn(-np.radians(rise_deg), 0, 0)
    return replace(rig, world_from_cam=rotation @ rig.world_from_cam, left_eye_m=rotation @ rig.left_eye_m)


def looks(out: Path, seed: int) -> list[tuple[Path, np.ndarray]]:
    """Each look's scene, which is rendered if it is missing, and the pose [4, 4] that an arm would report."""
    world, stage = random_scene(np.random.default_rng(seed), seed, SIZE_PX, 1, LAYOUTS[seed % len(LAYOUTS)], Library())
    found = []
    for number, angles_deg in enumerate(LOOKS_DEG):
        folder, rig = out / f"scene{seed}_{number}", turned(stage.rig, *angles_deg)
        rng, arm = (np.random.default_rng([seed, number, purpose]) for purpose in range(2))
        if not folder.exists():
            write_scene(folder, rng, world, stage._replace(rig=rig), SceneSettings(meshes=True))
        error = Rotation.from_rotvec(arm.normal(0, POSE_ERROR_DEG, 3), degrees=True).as_matrix()
        found.append((folder, pose_from(error @ rig.world_from_cam, rig.left_eye_m + arm.normal(0, POSE_ERROR_M, 3))))
    return found


def after(seen: list[tuple[GlassObjects, np.ndarray]], truth: Path, settings: TrackingSettings) -> ObjectErrors | None:
    tracker = Tracker()
    for time_s, (objects, pose) in enumerate(seen):
        glasses = tracker.update(objects, time_s, pose, settings).glasses
    return compare_objects(objects, truth, [glass.moved(np.linalg.inv(pose)) for glass in glasses])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="a folder for the rendered scenes")
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--seed", type=int, default=930000)
    arguments = parser.parse_args()
    pipeline, errors = StereoPipeline(StereoSettings(check_rig=False)), defaultdict(list)
    for seed in trange(arguments.seed, arguments.seed + arguments.count):
        seen = []
        for folder, pose in looks(arguments.out, seed):
            scene = Scene(folder)
            seen.append((pipeline(*scene.frames(), scene.cameras()).objects, pose))
        errors["one look"].append(after(seen[-1:], folder, TrackingSettings()))
        errors["three looks, shapes alone"].append(after(seen, folder, TrackingSettings(free_space_memory_s=0)))
        errors["three looks"].append(after(seen, folder, TrackingSettings()))
    print(json.dumps({name: object_figures(scenes) for name, scenes in errors.items()}, indent=1))


if __name__ == "__main__":
    main()
