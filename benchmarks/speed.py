"""Two 2448x2048 frames to 612x512 depth on each backend, beside polanalyser and SGBM in the same run."""

import json
import resource
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import polanalyser
from full_size import full_size_pair

from pol_stereo_ros.errors import BackendError
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.settings import StereoSettings


def median_ms(work: Callable[[], object]) -> float:
    times_s = []
    for _ in range(12):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return round(1000 * float(np.median(times_s[3:])), 1)


def classical(frames: list[np.ndarray]) -> object:
    stokes = []
    for frame in frames:
        angles = [cv2.resize(x, (612, 512)) for x in polanalyser.demosaicing(frame, polanalyser.COLOR_PolarMono)]
        stokes.append(polanalyser.calcStokes(angles, np.radians([0, 45, 90, 135])))
    left, right = ((x[..., 0] / 2).astype(np.uint8) for x in stokes)
    return cv2.StereoSGBM.create(0, 176, 5, P1=200, P2=800).compute(left, right), polanalyser.cvtStokesToDoLP(stokes[0])


def main() -> None:
    (left, right), cameras = full_size_pair()
    report: dict[str, object] = {}
    disparities_px = {}
    for backend in ("onnxruntime", "torch", "tensorrt"):
        try:
            pipeline = StereoPipeline(StereoSettings(backend=backend))
        except BackendError as error:
            report[backend] = str(error)
            continue
        disparities_px[backend] = pipeline(left, right, cameras).guessed_disparity_px
        report[backend] = {
            "pair_ms": median_ms(partial(pipeline, left, right, cameras)),
            "front_end_ms": median_ms(partial(pipeline.rectify, left, right, cameras)),
            "peak_so_far_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }
    reference_px = disparities_px.pop("torch")
    report["p99_from_torch_px"] = {
        name: float(np.percentile(np.abs(x - reference_px), 99)) for name, x in disparities_px.items()
    }
    report["polanalyser_and_sgbm_ms"] = median_ms(partial(classical, [left, right]))
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
