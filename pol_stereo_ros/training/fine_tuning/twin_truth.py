"""The truth of a view of glass, from views of the empty scene and of an opaque twin in the glass's place.

Shadows change the picture too, so a change alone does not show the twin. It is surely where the change has a pattern
of its own, or where the surface has come nearer. From there it reaches to the sharpest edge of the change.
"""

import cv2
import numpy as np
from scipy import ndimage

from .views import View

_LEAST_CHANGE, _LEAST_DETAIL = 0.05, 0.006  # in log brightness
_NOISE_MULTIPLE = 3.0
_DARK = 0.15  # of the mean brightness; added before logarithms, which would otherwise swell the noise of dark parts
_NEARER_PX, _SAME_PX = 1.5, 0.5
_REACH_PX = 20  # of the twin, beyond where it surely is
_LEAST_AREA_PX = 40
_LARGEST_PATCH_PX = 300  # the area of one shade in the twin's pattern
_TWIN, _SURROUNDINGS = 1, 2


def blurred(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma_px)


def grown(mask: np.ndarray, reach_px: float) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= reach_px


def _shrunk(mask: np.ndarray, reach_px: float) -> np.ndarray:
    return ~grown(~mask, reach_px)


def large_parts(mask: np.ndarray, least_px: int = _LEAST_AREA_PX) -> np.ndarray:
    labels = ndimage.label(mask)[0]
    return mask & (np.bincount(labels.ravel()) >= least_px)[labels]


def change(light: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """[H, W]: the change of log brightness from `empty`, less any change of exposure."""
    floor = _DARK * empty.mean() + 1e-6
    ratios = np.log((light.clip(min=0) + floor / 10) / (empty.clip(min=0) + floor / 10))
    counts, edges = np.histogram(blurred(ratios, 2), 200, (-2, 2))
    gain = np.exp(edges[counts.argmax()] + 0.01)  # the commonest, because shadows may cover most of the view
    return np.log((light.clip(min=0) / gain + floor) / (empty.clip(min=0) + floor))


def has_detail(changed_by: np.ndarray) -> np.ndarray:
    """[H, W] bool: the change is not smooth here. A shadow keeps the pattern that it falls on, so its change is."""
    detail = np.abs(blurred(changed_by, 0.7) - blurred(changed_by, 1.3))
    noise = float(np.percentile(blurred(detail, 3), 30))
    return detail > max(_NOISE_MULTIPLE * noise, _LEAST_DETAIL)


def _is_textured(light: np.ndarray) -> np.ndarray:
    """[H, W] bool. On a blank surface the network guesses, at times with confidence."""
    log = np.log(light.clip(min=0) + _DARK * light.mean() + 1e-6)
    return blurred(np.abs(blurred(log, 1.2) - blurred(log, 3)) > _LEAST_DETAIL, 6) > 0.5


def _flooded(changed_by: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """[H, W] bool: what `inside` gets when both spread until they meet at an edge."""
    seeds = np.select([inside, outside], [_TWIN, _SURROUNDINGS]).astype(np.int32)
    grey = np.rint(127 + 127 * np.tanh(1.5 * changed_by)).astype(np.uint8)
    # OpenCV marks the image's rim and the meeting line with -1.
    parts = cv2.watershed(cv2.cvtColor(np.pad(grey, 1, "edge"), cv2.COLOR_GRAY2RGB), np.pad(seeds, 1))[1:-1, 1:-1]
    return blurred(np.select([parts == _TWIN, parts == _SURROUNDINGS], [1, -1]), 1.0) > 0


def _mended(mask: np.ndarray, by_twin: np.ndarray, by_glass: np.ndarray) -> np.ndarray:
    """`mask` without the holes that paint leaves where it looks like what it hides.

    The glass changes such a place more than the twin does. In a true hole, such as a handle's, it is the other way.
    """
    holes, count = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)
    excess = ndimage.mean(np.abs(by_glass) - np.abs(by_twin), holes, np.arange(1, count + 1))
    return mask | np.r_[False, excess > _LEAST_CHANGE][holes]


def twin_mask(twin: View, empty: View, glass_light: np.ndarray) -> np.ndarray:
    """[H, W] bool."""
    changed_by = change(twin.light, empty.light)
    detailed = has_detail(changed_by)
    changed = (np.abs(blurred(changed_by, 0.7)) > _LEAST_CHANGE) | detailed
    changed = _shrunk(grown(changed, 2), 2)  # here and there, paint is as bright as what it hides
    pattern = _shrunk(grown(large_parts(detailed, 6), 2), 2)
    height_px = twin.disparity_px - empty.disparity_px
    textured = _is_textured(empty.light)
    nearer = _shrunk(changed, 1) & _shrunk(height_px > _NEARER_PX, 1.5) & textured
    pattern &= ~(_shrunk(height_px < -_NEARER_PX, 1.5) & textured)  # the twin's reflection lies behind the bench
    patterned = _shrunk(pattern, 3.5)  # which a shadow's edge is too thin for
    inside = large_parts(patterned | nearer, _LEAST_AREA_PX // 2)
    if not inside.any():
        return inside
    level = (height_px < _SAME_PX) & ~pattern & ~grown(nearer, 4)
    shadow = large_parts(_shrunk(~pattern, 2) & ~grown(nearer, _REACH_PX / 2), _LARGEST_PATCH_PX)
    outside = large_parts(_shrunk(~changed | level, 1)) | shadow | ~grown(inside, _REACH_PX)
    return _mended(large_parts(_flooded(changed_by, inside, outside)), changed_by, change(glass_light, empty.light))


def true_disparity_px(twin: View, empty: View, mask: np.ndarray) -> np.ndarray:
    """[H, W]: the twin's within `mask`, and elsewhere the empty scene's. NaN wherever there is doubt."""
    disputed = np.abs(twin.disparity_px - empty.disparity_px) > _NEARER_PX
    behind_px = np.where(_is_textured(empty.light) & ~disputed & ~grown(mask, 1), empty.disparity_px, np.nan)
    return np.where(mask, twin.disparity_px, behind_px).astype(np.float32)
