"""The small network that weighs `kinship`'s clues. benchmarks/fit_kinship.py fits it to rendered scenes."""

import functools
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from ..base.assets import asset
from ..base.compiled import compiled

FILE_NAME = "models/kinship.safetensors"
KINDS = {True: "cued", False: "uncued"}  # by whether the stereo weights draw outlines and centres


class Referee(NamedTuple):
    hidden: np.ndarray  # [N_CLUES, H]; the first clue is always 1
    verdict: np.ndarray  # [H + 1]; the last is the bias


@functools.cache
def bundled_referee(has_cues: bool) -> Referee:
    tensors = load_file(asset(FILE_NAME))
    return Referee(*(tensors[f"{KINDS[has_cues]}.{name}"] for name in Referee._fields))


@compiled
def odds_apart(clues: np.ndarray, hidden: np.ndarray, verdict: np.ndarray) -> float:
    """The log odds that two pieces are separate glasses."""
    odds = verdict[-1]
    for unit in range(hidden.shape[1]):
        total = 0.0
        for i in range(len(clues)):
            total += clues[i] * hidden[i, unit]
        odds += verdict[unit] * max(total, 0.0)
    return odds
