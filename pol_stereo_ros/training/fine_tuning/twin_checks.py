"""Refusing a recording whose three takes differ in more than the glass. Its truth would be wrong."""

import cv2
import numpy as np
from scipy import ndimage

from ...base.errors import InputError
from .twin_truth import blurred, change, grown, has_detail, large_parts

_MOST_DRIFT_PX = 0.6
_CLEAR_PEAK = 0.15  # of the phase correlation; a blank scene has none, and shows no drift either
_MOST_TWIN = 0.6  # of the view; exposure and noise are measured on the rest
_JUDGED_AREA_PX = 300
_SEARCH_PX, _MOST_OFFSET_PX = 16, 3.0
_BETTER_FIT = 1.12
_LEAST_TRACE = 0.005  # of a twin's area; even clean glass shows that much of its rim
_DARKER = 0.2  # in log brightness
_MOST_MISSED = 0.15  # of the mask's area
_MOST_UNCOVERED = 0.4  # of the glass's traces; its reflections and caustics lie outside the twin too


def check_still(light: np.ndarray, empty: np.ndarray, take: str) -> None:
    """Both are [H, W], from one camera."""
    window = cv2.createHanningWindow(light.shape[::-1], cv2.CV_32F)
    first, second = (np.sqrt(blurred(image, 0.7).clip(min=0)) for image in (empty, light))
    shift_px, peak = cv2.phaseCorrelate(first - first.mean(), second - second.mean(), window)
    drift_px = np.linalg.norm(shift_px)
    if peak > _CLEAR_PEAK and drift_px > _MOST_DRIFT_PX:
        raise InputError(f"the view moved by {drift_px:.1f} px between 'empty' and '{take}': clamp the rig")


def _place(part: np.ndarray) -> str:
    y, x = ndimage.center_of_mass(part)
    return f"{x / part.shape[1]:.0%} from the left and {y / part.shape[0]:.0%} from the top"


def _check_part(part: np.ndarray, traces: np.ndarray) -> None:
    padded = np.pad(traces, _SEARCH_PX).astype(np.float32)
    covered_px = cv2.matchTemplate(padded, grown(part, 2).astype(np.float32), cv2.TM_CCORR)
    here_px = covered_px[_SEARCH_PX, _SEARCH_PX]
    if here_px < _LEAST_TRACE * part.sum():
        raise InputError(f"'twin' has something at {_place(part)}, where 'glass' shows nothing")
    offset_px = np.hypot(*(np.argwhere(covered_px >= 0.99 * covered_px.max()) - _SEARCH_PX).T).min()
    if offset_px > _MOST_OFFSET_PX and covered_px.max() > _BETTER_FIT * here_px:
        raise InputError(f"the twin at {_place(part)} stands about {offset_px:.0f} px from where the glass stood")


def _check_covered(mask: np.ndarray, by_glass: np.ndarray, by_twin: np.ndarray) -> None:
    """Glass casts no deeper shadow than its twin. So where it is darker, it is there, under paint that is too even."""
    darker = blurred(by_glass, 1.5) < np.minimum(blurred(by_twin, 1.5), 0) - _DARKER
    missed = darker & ~grown(mask, 4)
    if missed.sum() > _MOST_MISSED * mask.sum():
        raise InputError(f"'glass' has something at {_place(missed)} that no speckled twin covers")


def check_twin(mask: np.ndarray, glass: np.ndarray, empty: np.ndarray, twin: np.ndarray) -> None:
    """`mask` is the twin's, and the others are the light of those takes. Each is [H, W]."""
    if not mask.any():
        raise InputError("'twin' shows nothing that 'empty' does not: give the twin a speckled, matte coat")
    if mask.mean() > _MOST_TWIN:
        raise InputError(f"{mask.mean():.0%} of the view differs between 'empty' and 'twin': keep the rest as it is")
    by_glass = change(glass, empty)
    traces = large_parts(has_detail(by_glass), 20)
    labels, count = ndimage.label(mask)
    for part in (labels == label for label in range(1, count + 1)):
        if part.sum() >= _JUDGED_AREA_PX:
            _check_part(part, traces & ~grown(mask & ~part, 3))
    uncovered = traces & ~grown(mask, 4)
    if uncovered.sum() > max(_MOST_UNCOVERED * traces.sum(), _JUDGED_AREA_PX):
        raise InputError(f"'glass' has something at {_place(uncovered)} that no speckled twin covers")
    _check_covered(mask, by_glass, change(twin, empty))
