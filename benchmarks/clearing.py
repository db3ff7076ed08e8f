"""Clear rendered benches in a closed loop: look, take the first grasp, go to the next view, and look again.

python benchmarks/clearing.py --seeds 0 1 2 3
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable

import numpy as np
from benches import Bench
from scipy.spatial.transform import Rotation

from pol_stereo_ros import StereoPipeline, StereoSettings
from pol_stereo_ros.evaluation.objects import judge_pick
from pol_stereo_ros.grasping.picks import Picks
from pol_stereo_ros.grasping.settings import GripperSettings
from pol_stereo_ros.objects.finding import GlassObjects
from pol_stereo_ros.objects.scene import SceneFusion
from pol_stereo_ros.objects.settings import TrackingSettings
from pol_stereo_ros.objects.shapes import pose_from

TRACKING = TrackingSettings(world_workspace_m="-0.35,0.35,-0.3,0.3,-0.02,0.35")
POSE_ERROR_DEG = 0.05  # about each axis
POSE_ERROR_M = 0.0005
LOOK_S = 3.5
MOST_IDLE_LOOKS = 4

Camera = Callable[[Bench, np.ndarray], GlassObjects]


def clear(seed: int, camera: Camera, hand_eye_deg: float, times_ms: list[float]) -> Counter[str]:
    """A glass that is struck or dropped is taken away too, and does not count as picked."""
    bench = Bench(seed)
    rng = np.random.default_rng(seed)
    fusion = SceneFusion()
    pose: np.ndarray | None = bench.first_pose
    tally = Counter(glasses=sum(name.startswith("glass") for name in bench.meshes()))
    idle = 0
    while idle < MOST_IDLE_LOOKS and pose is not None:
        objects = camera(bench, pose)
        rotation = Rotation.from_rotvec(rng.normal([0, hand_eye_deg, 0], POSE_ERROR_DEG), degrees=True)
        given = pose @ pose_from(rotation.as_matrix(), rng.normal(0, POSE_ERROR_M, 3))
        start_s = time.thread_time()
        picks = Picks(fusion.update(objects, LOOK_S * tally["looks"], given, TRACKING), GripperSettings())
        pose = picks.next_view
        times_ms.append(1000 * (time.thread_time() - start_s))
        meshes = bench.meshes()
        left = [name for name in meshes if name.startswith("glass")]
        verdict = "no grasp"
        if picks.clear:
            verdict = "false clear" if left else "found clear"
        elif picks.glasses and picks.glasses[0].grasps:
            grasp = picks.glasses[0].grasps[0]
            gaps_m = {x: np.linalg.norm(meshes[x].vertices - grasp.pose[:3, 3], axis=1).min() for x in left}
            centre_m = picks.glasses[0].shape.centre_m
            target = min(left, key=lambda x: gaps_m[x] + np.linalg.norm(meshes[x].centroid - centre_m), default=None)
            verdict = judge_pick(grasp, target, meshes, GripperSettings())
            bench.remove(target or "")
        tally.update(["looks", verdict])
        idle = 0 if verdict == "picked" else idle + 1
        reasons = dict(Counter(glass.no_grasp for glass in picks.glasses if glass.no_grasp))
        print(f"{bench.kind} {seed}: {len(left)} left, {len(picks.glasses)} found, {verdict}; {reasons}", flush=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(8))
    parser.add_argument("--hand-eye-deg", type=float, default=0.0, help="an error of all poses, about the camera's y")
    arguments = parser.parse_args()
    pipeline = StereoPipeline(StereoSettings(check_rig=False))

    def camera(bench: Bench, pose: np.ndarray) -> GlassObjects:
        (left, right), cameras = bench.photograph(pose)
        return pipeline(left, right, cameras).objects

    times_ms: list[float] = []
    total = sum((clear(seed, camera, arguments.hand_eye_deg, times_ms) for seed in arguments.seeds), Counter())
    print(json.dumps({**total, "median_answer_ms": round(float(np.median(times_ms)))}, indent=1))


if __name__ == "__main__":
    main()
