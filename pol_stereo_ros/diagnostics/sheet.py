"""Finding a polarizer sheet in a frame, and reading the camera's gamma and angles off it."""

from typing import NamedTuple

import cv2
import numpy as np

from ..polarization.sensor import SensorSettings
from .frame_layout import crossed_with_first
from .levels import shares_of_white

BLOCK_PX = 8  # of a mosaic; two periods of a colour one
_MIN_AREA_SHARE = 0.004
_MIN_DEGREE = 0.3  # what a sheet still shows through a gamma of 0.4
_MIN_LINEAR_DEGREE = 0.6
_GAMMAS = np.arange(0.25, 2.6, 0.01)
_GAIN_ERROR = 0.005  # the imbalance that a sensor's four polarizers have of their own


class Patch(NamedTuple):
    blocks: np.ndarray  # [h, w] bool
    light: np.ndarray  # [4]: its mean behind the polarizers, which are crossed in the order first-last, second-third


class Gamma(NamedTuple):
    value: float
    sigma: float


def _channels_as_cell(settings: SensorSettings) -> list[int]:
    """The four channels in a `Patch`'s order."""
    crossed = crossed_with_first(settings)
    return [0, *(channel for channel in (1, 2, 3) if channel != crossed), crossed]


def _block_means(frame: np.ndarray, settings: SensorSettings) -> tuple[np.ndarray, np.ndarray]:
    """Shares of white above black [4, h, w], and which blocks [h, w] are well exposed."""
    if settings.is_mosaic:
        mosaic = np.atleast_3d(frame)[..., 0]
        planes = np.array([mosaic[row::2, column::2] for row, column in np.ndindex(2, 2)])
    else:
        planes = frame.transpose(2, 0, 1)[_channels_as_cell(settings)]
    side = BLOCK_PX // 2
    height, width = (length // side for length in planes.shape[1:])
    blocks = planes[:, : height * side, : width * side].reshape(4, height, side, width, side)
    means = shares_of_white(blocks.mean((2, 4), dtype=np.float32), frame, settings)
    means = ((means - settings.black_level) / (1 - settings.black_level)).clip(min=1e-4)
    clipped = shares_of_white(blocks.max((0, 2, 4)), frame, settings) > 0.98
    return means, ~clipped & (means.mean(0) > 0.02)


def _polarization(light: np.ndarray) -> np.ndarray:
    """A complex number, whose length is the degree. Its phase is twice the angle, in some layout or other."""
    return 2 * (light[0] - light[3] + 1j * (light[1] - light[2])) / light.sum(0)


def _imbalance(light: np.ndarray) -> np.ndarray:
    """Crossed polarizers together pass all the light, so in linear data both pairs sum to the same."""
    return (light[0] + light[3] - light[1] - light[2]) / light.sum(0)


def fit_gamma(patches: list[Patch]) -> Gamma:
    """The exponent whose removal balances the patches. Light at 22.5 degrees to the polarizers cannot tell."""
    light = np.transpose([patch.light for patch in patches])[..., None] ** (1 / _GAMMAS)  # [4, patches, gammas]
    imbalance = _imbalance(light)
    # Any imbalance fades with the contrast, so it is judged against that.
    best = int(np.argmin(np.sum((imbalance / np.abs(_polarization(light)) ** 2) ** 2, axis=0)))
    slope = np.linalg.norm(np.gradient(imbalance, _GAMMAS, axis=1)[:, best])
    at_the_limit = best in (0, len(_GAMMAS) - 1)
    return Gamma(float(_GAMMAS[best]), np.inf if at_the_limit else float(_GAIN_ERROR / (slope + 1e-9)))


def find_sheets(frame: np.ndarray, settings: SensorSettings) -> list[Patch]:
    """The even patches that are polarized as only a sheet or a screen is, from left to right."""
    light, exposed = _block_means(frame, settings)
    polarization = _polarization(light)
    degree = cv2.medianBlur(np.abs(polarization).astype(np.float32) * exposed, 3)
    # A glossy table is polarized too, but less, so only the strongest parts count.
    strong = degree > max(_MIN_DEGREE, 0.7 * np.quantile(degree, 1 - _MIN_AREA_SHARE))
    count, labels, stats, centres = cv2.connectedComponentsWithStats(cv2.erode(strong.view(np.uint8), np.ones((3, 3))))
    sheets = []
    for label in sorted(range(1, count), key=lambda label: centres[label, 0]):
        if stats[label, cv2.CC_STAT_AREA] < _MIN_AREA_SHARE * strong.size:
            continue
        inside = labels == label
        typical = complex(np.median(polarization[inside].real), np.median(polarization[inside].imag))
        even = inside & exposed & (np.abs(polarization - typical) < 0.15 * abs(typical))
        if even.sum() < 0.5 * inside.sum():
            continue
        patch = Patch(even, light[:, even].mean(1, dtype=float))
        gamma = fit_gamma([patch])
        linear = patch.light ** (1 / (gamma.value if gamma.sigma < 0.2 * gamma.value else settings.gamma))
        if abs(_polarization(linear)) > _MIN_LINEAR_DEGREE:
            sheets.append(patch)
    return sheets


def angle_deg(patch: Patch, settings: SensorSettings, offset_px: tuple[int, int] = (0, 0)) -> float:
    """The patch's angle of polarization in [0, 180), as these settings read it."""
    of_channels_deg = [settings.channel_deg()[channel] for channel in _channels_as_cell(settings)]
    polarizers_deg = settings.cell_deg(offset_px) if settings.is_mosaic else of_channels_deg
    total = np.sum(patch.light ** (1 / settings.gamma) * np.exp(2j * np.radians(polarizers_deg)))
    return float(np.degrees(np.angle(total)) / (-2 if settings.clockwise else 2) % 180)


def sheet_picture(frame: np.ndarray, settings: SensorSettings, sheets: list[Patch], labels: list[str]) -> np.ndarray:
    """[H, W, 3] RGB: the frame, with each sheet outlined and labelled."""
    planes = np.atleast_3d(shares_of_white(frame, frame, settings)).mean(2)
    size_px = 800, round(800 * planes.shape[0] / planes.shape[1])
    shown = cv2.resize(cv2.blur(planes, (4, 4)), size_px, interpolation=cv2.INTER_AREA) ** (0.45 / settings.gamma)
    picture = np.dstack([cv2.convertScaleAbs(shown, alpha=255)] * 3)
    for sheet, label in zip(sheets, labels, strict=True):
        mask = cv2.resize(sheet.blocks.view(np.uint8), size_px, interpolation=cv2.INTER_NEAREST)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, [max(outlines, key=cv2.contourArea)], -1, (0, 255, 0), 2)
        row, column = np.argwhere(mask).mean(0).astype(int).tolist()
        cv2.putText(picture, label, (column - 40, row + 6), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 0), 2)
    return picture
