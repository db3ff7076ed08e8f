"""Weights between the starting and the tuned ones, which often keep much of the gain and little of the loss."""

import copy
from typing import NamedTuple

from ...network.model import SEGMENTATION_PARTS, PolS2M2


class Shares(NamedTuple):
    """How far weights go from the starting ones towards the tuned ones."""

    segmentation: float  # the prior's head and the polarization segmenter
    rest: float


# Tried in turn until one is allowed.
INTERPOLATIONS = {"milder": Shares(0.95, 0.65), "halfway": Shares(0.5, 0.5)}


def interpolated(before: PolS2M2, tuned: PolS2M2, shares: Shares) -> PolS2M2:
    blend, theirs = copy.deepcopy(before), tuned.state_dict()
    for name, tensor in blend.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(theirs[name], shares.segmentation if name.startswith(SEGMENTATION_PARTS) else shares.rest)
    return blend
