"""Whether the frames come from two cameras, and whether both are live."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from .findings import SIDES, Finding, Level
from .levels import is_blank, sample

_REMEMBERED_PAIRS = 3
_SHIFT_PX = 4  # a whole period of every mosaic
_LOPSIDED = 1.6
_NOISE_PEAK = 9.0  # times the usual noise, which leaves room for the stronger noise of bright parts


def _rows(frame: np.ndarray) -> np.ndarray:
    """Some rows, smoothed along x until little noise and no mosaic is left."""
    rows = np.atleast_3d(frame)[:: len(frame) // 48 + 1, :, 0]
    return cv2.blur(rows.astype(np.float32), (2 * _SHIFT_PX, 1))


def _differ_by_noise_alone(left: np.ndarray, right: np.ndarray) -> bool:
    """Whether no stretch of any row differs by more than noise does, as under another gain or at another depth."""
    difference = left - right
    noise = np.median(np.abs(difference - np.roll(difference, 2 * _SHIFT_PX, axis=1)))
    return bool(np.abs(difference).max() <= _NOISE_PEAK * noise + 1)


def check_two_cameras(frames: Sequence[np.ndarray]) -> Finding:
    """Two frames of one camera line up everywhere, even if their noise differs. Two cameras do so at one depth."""
    if any(map(is_blank, frames)):
        return Finding("cameras", Level.UNKNOWN, "a frame is blank")
    left, right = map(_rows, frames)
    inner = slice(_SHIFT_PX, -_SHIFT_PX)
    in_place, *shifted = (
        float(np.mean((left[:, inner] - np.roll(right, shift, axis=1)[:, inner]) ** 2))
        for shift in (0, -_SHIFT_PX, _SHIFT_PX)
    )
    # A far scene lines up nearly as well, but always better to one side than to the other.
    lined_up = in_place < 0.5 * min(shifted) and max(shifted) - min(shifted) < 0.1 * (min(shifted) - in_place)
    if lined_up and _differ_by_noise_alone(left, right):
        text = "both images are the same, as if from one camera: give left and right their own topics or files"
        return Finding("cameras", Level.ERROR, text)
    return Finding("cameras", Level.OK, "the images come from two cameras")


class Changes:
    """Compares each pair with the one before it. This takes well under a millisecond."""

    def __init__(self) -> None:
        self._frames: Sequence[np.ndarray] = ()
        self._samples: list[np.ndarray] = []
        self._stuck: deque[str] = deque(maxlen=_REMEMBERED_PAIRS)
        self.lopsided = False  # one view changed far more than the other, as after a knock

    def add(self, frames: Sequence[np.ndarray]) -> None:
        samples = [sample(frame).astype(np.float32) for frame in frames]
        stuck = ""
        self.lopsided = False
        if [x.shape for x in samples] == [x.shape for x in self._samples]:
            changes = [float(np.linalg.norm(new - old)) for new, old in zip(samples, self._samples, strict=True)]
            for name, change in zip(SIDES, changes, strict=True):
                if change and name in self._stuck:
                    self._stuck.clear()
            self.lopsided = max(changes) > _LOPSIDED * min(changes)
            # A live sensor's noise never repeats. A played loop repeats both frames, and that is no fault.
            side = int(np.argmin(changes))
            if self.lopsided and not changes[side] and not is_blank(frames[side]):
                stuck = SIDES[side] if np.array_equal(frames[side], self._frames[side]) else ""
        self._stuck.append(stuck)
        self._frames = frames
        self._samples = samples

    @property
    def repeated(self) -> bool:
        """Whether just one frame of the last pair was a repeat."""
        return bool(self._stuck and self._stuck[-1])

    def frozen(self) -> Finding | None:
        for side in SIDES:
            if self._stuck.count(side) > 1:
                text = "it is frozen: its frames repeat while the other camera's change; restart it or its driver"
                return Finding(f"{side} camera", Level.ERROR, text)
        return None
