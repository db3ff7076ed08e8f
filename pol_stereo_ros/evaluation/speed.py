"""The benchmark of the pipeline in this process."""

import importlib.util
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from ..base.options import Options, option
from ..pipeline import StereoPipeline
from ..polarization.stokes import compute_stokes
from ..polarization.view import PolarizationView
from ..settings import StereoSettings
from . import peers
from .frames import full_size_pair
from .timing import in_turns, peak_memory_mb

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BenchSettings(Options):
    rounds: int = option(15, "How often each piece of work is timed", between=(1, 10**5))
    large: bool = option(True, "Also time 1224x1024")
    peers: bool = option(True, "Also time polanalyser and SGBM, if polanalyser is installed, and S2M2-S")
    ros: bool = option(True, "Also time stereo_node, with depth alone and with RViz's topics, if rclpy is installed")


def _whole(pipeline: StereoPipeline) -> Callable[[], object]:
    """From two mosaics in host memory, to depth and mask in host memory, with the checks that a stream gets."""
    (left, right), cameras = full_size_pair()

    def work() -> object:
        result = pipeline(left, right, cameras)
        return result.depth_m, result.mask

    return work


def _stages(pipeline: StereoPipeline) -> dict[str, Callable[[], object]]:
    (left, right), cameras = full_size_pair()
    pair = pipeline.rectification.unchecked(left, right, cameras)
    rig = torch.tensor([[0, 500, 0, pair.rig.focal_px]], device=pipeline.matching.executor.device)

    def frame() -> object:
        view = PolarizationView(compute_stokes(left, pipeline.settings), pipeline.settings)
        return view.dolp, view.aolp_rad

    return {
        "front_end": partial(pipeline.rectification.unchecked, left, right, cameras),
        "network": partial(pipeline.matching.executor, pair.left.stokes[None], pair.right.stokes[None], rig),
        "network_and_filters": partial(pipeline.matching, pair, pipeline.settings),
        "stokes_frame": frame,
    }


def measure(settings: StereoSettings, bench: BenchSettings) -> dict[str, Any]:
    start_s = time.perf_counter()
    pipeline = StereoPipeline(settings, streaming=True)
    network, works = pipeline.matching.executor, {"pair": _whole(pipeline)}
    works["pair"]()
    first_result_s = time.perf_counter() - start_s
    in_turns(works, 1, warm_ups=0)
    memory_mb = {"pair": peak_memory_mb()}  # before anything else is loaded
    works |= _stages(pipeline)
    if bench.peers and importlib.util.find_spec("polanalyser"):
        works |= peers.classical(full_size_pair()[0])
    elif bench.peers:
        _log.warning("no classical baseline: pip install polanalyser matplotlib")
    times = in_turns(works, bench.rounds, warm_ups=1)
    on_gpu = network.device.type == "cuda"
    backend, device = f"{network.backend} in {network.precision}", network.device
    if bench.large:
        del works, network, pipeline
        pipeline = StereoPipeline(replace(settings, working_size="1224x1024"), streaming=True)
        times |= in_turns({"pair_1224x1024": _whole(pipeline)}, bench.rounds if on_gpu else bench.rounds // 3 + 1, 1)
        memory_mb["pair_1224x1024"] = peak_memory_mb()
    if on_gpu:
        memory_mb["gpu_tensors"] = torch.cuda.max_memory_allocated() >> 20
    if bench.peers:
        sizes = {"s2m2_s": (612, 512)} | ({"s2m2_s_1224x1024": (1224, 1024)} if on_gpu and bench.large else {})
        slow = {name: peers.s2m2_small(size_px, device) for name, size_px in sizes.items()}
        times |= in_turns(slow, bench.rounds if on_gpu else 1, warm_ups=2 * on_gpu)
    return {
        "pair_ms": times["pair"]["median_ms"],
        "backend": backend,
        "prior": settings.prior,
        "first_result_s": round(first_result_s, 2),
        "device": torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads",
        "times": times,
        "peak_memory_mb": memory_mb,
    }
