"""What a user would run instead."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import torch

from ..network.config import NetworkConfig
from ..network.model import PolS2M2
from ..runtime.graph import InferenceGraph, padded_shape

_ANGLES_RAD = np.radians([0, 45, 90, 135])


def classical(frames: list[np.ndarray]) -> dict[str, Callable[[], object]]:
    """polanalyser and SGBM on two full-size mosaics, to 612x512; and polanalyser alone on one."""
    import polanalyser

    columns, rows = np.meshgrid(*(4 * np.arange(side, dtype=np.float32) + 1.5 for side in (612, 512)))
    matcher = cv2.StereoSGBM.create(0, 176, 5, P1=200, P2=800)

    def pair() -> object:
        stokes = []
        for frame in frames:
            angles = polanalyser.demosaicing(frame, polanalyser.COLOR_PolarMono)
            stokes.append(
                polanalyser.calcStokes([cv2.remap(x, columns, rows, cv2.INTER_LINEAR) for x in angles], _ANGLES_RAD)
            )
        left, right = ((x[..., 0] / 2).astype(np.uint8) for x in stokes)
        return matcher.compute(left, right), polanalyser.cvtStokesToDoLP(stokes[0])

    def frame() -> object:
        stokes = polanalyser.calcStokes(polanalyser.demosaicing(frames[0], polanalyser.COLOR_PolarMono), _ANGLES_RAD)
        return polanalyser.cvtStokesToDoLP(stokes), polanalyser.cvtStokesToAoLP(stokes)

    return {"polanalyser_and_sgbm": pair, "polanalyser_frame": frame}


def s2m2_small(size_px: tuple[int, int], device: torch.device) -> Callable[[], object]:
    """The network alone, in PyTorch: float16 on a GPU. Its weights are random, which does not change its time."""
    model = PolS2M2(NetworkConfig(matcher="S", refinements=3, guided=False))
    graph = InferenceGraph(model, "none", torch.float16 if device.type == "cuda" else torch.float32)
    graph = graph.to(device, memory_format=torch.channels_last).requires_grad_(False)  # type: ignore[call-overload]
    left, right = torch.rand(2, 1, 3, *padded_shape(*size_px[::-1]), device=device)
    return partial(graph, left, right, torch.tensor([[0, 1e4, 0, 1e3]], device=device))
