"""Whether a frame is a raw polarizer mosaic.

Polarized light makes neighbouring pixels alternate, which is a sharp peak at two pixels a period in the spectrum: the
carrier. A dark or unpolarized scene has none, so its absence proves nothing. A frame is refused only for a mark that
some processing has left in it.
"""

from functools import cached_property

import cv2
import numpy as np
import scipy.fft
import scipy.ndimage

from ..polarization.sensor import SensorSettings
from .findings import Finding, Level
from .levels import shares_of_white

_TILE_PX = 32
_MAX_TILES = 20  # a side
_MIN_TILES = 40
_PEAK = 8.0  # a bin's power over its neighbours'; noise alone gets there in one tile of a hundred
_MIN_CARRIER_STEPS = 0.1
_ROUNDING_VARIANCE = 1 / 12  # in steps of the frame's values
_DEEPEST_WELL = 200_000  # electrons in a white pixel; an IMX250 holds 11,000, so its photon noise is far higher
_LEAST_BRIGHT_STEPS = 32  # below which rounding hides the photon noise
_SMOOTHED_RATIO = 0.6
_MARKED_SHARE = 0.15  # of the tiles
_MIN_JPEG_RATIO = 0.8
_MAX_GHOST_RATIO = 0.6
_SAME_GHOST = 0.002  # cycles a pixel
_PATTERN_BAND = 0.01, 0.08  # cycles a pixel
_ORDINARY = "for ordinary cameras, set sensor to 'plain'"
_HALF, _QUARTER = _TILE_PX // 2, _TILE_PX // 4  # the bins of two and of four pixels a period


def _spread(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _MAX_TILES)).astype(int)


class _Tiles:
    """Well exposed squares from all over a frame, and their spectra."""

    def __init__(self, frame: np.ndarray, settings: SensorSettings) -> None:
        rows, columns = (side // _TILE_PX for side in frame.shape)
        grid = frame[: rows * _TILE_PX, : columns * _TILE_PX].reshape(rows, _TILE_PX, columns, _TILE_PX)
        raw = grid[_spread(rows)[:, None], :, _spread(columns)].reshape(-1, _TILE_PX, _TILE_PX)
        step = max(int(np.gcd.reduce(raw[:, ::8, ::8], None)), 1)  # 8 or 12 bits may be spread over 16
        steps = raw.astype(np.float32) / step
        shares = shares_of_white(raw.mean((1, 2)), frame, settings)
        exposed = (steps.mean((1, 2)) > 8) & (shares < 0.95)
        self.steps = steps[exposed]
        self.shares = shares[exposed]
        self.light = self.steps.mean((1, 2))

    @cached_property
    def power(self) -> np.ndarray:
        """[N, rows, columns / 2 + 1], as the square of an amplitude."""
        window = np.hanning(_TILE_PX + 1)[:-1].astype(np.float32) / _HALF
        spectrum = scipy.fft.rfft2((self.steps - self.light[:, None, None]) * np.outer(window, window))
        return spectrum.real**2 + spectrum.imag**2

    def on_axes(self, *bins: int) -> np.ndarray:
        """[N]: the mean power of these bins, along x and along y together."""
        return (self.power[:, 0, bins] + self.power[:, bins, 0]).mean(1) + 1e-6

    def variance(self, bins: slice) -> np.ndarray:
        """[N]: that of the white noise which has as much power in these bins of both axes."""
        return self.power[:, bins, bins].mean((1, 2)) * (_TILE_PX / 1.5) ** 2


def _carrier_share(tiles: _Tiles) -> float:
    carrier = tiles.on_axes(_HALF)
    beside = tiles.on_axes(_HALF - 4, _HALF - 3, _HALF - 2)
    # A blur leaves a trace of the carrier along edges, with nothing beside it. The edge itself is far stronger.
    edges = tiles.on_axes(6, 10, 11)
    return float(np.mean((carrier > _PEAK * beside) & (carrier > 0.25 * edges) & (carrier > _MIN_CARRIER_STEPS**2)))


def _jpeg_ratio(tiles: _Tiles) -> float:
    """JPEG rounds the fine detail of each 8x8 block to zero. Blocks that straddle its grid keep theirs."""
    basis = scipy.fft.dct(np.eye(8, dtype=np.float32), norm="ortho")[:, 4:7]

    def detail(start: int) -> float:
        blocks = tiles.steps[:, start : start + 16, start : start + 16].reshape(-1, 2, 8, 2, 8).swapaxes(2, 3)
        return float(np.abs(basis.T @ blocks @ basis).clip(max=2).mean()) + 0.05

    return detail(8) / detail(4)


def _bayer_share(tiles: _Tiles) -> float:
    """Each diagonal of a cell holds two crossed polarizers, so both sum to the same. A Bayer cell's do not."""
    imbalance = tiles.power[:, _HALF, _HALF]
    beside = tiles.power[:, _HALF - 4 : _HALF - 1, _HALF - 4 : _HALF - 1].mean((1, 2))
    least_steps = np.maximum(0.02 * tiles.light, 0.5)  # rounding alone unbalances a dark cell by up to half a step
    uneven = (imbalance > least_steps**2) & (imbalance > _PEAK * beside)
    # Gamma unbalances polarized light too, but less. And a Bayer cell's two greens are equal in every tile.
    beyond_gamma = imbalance > 0.2 * tiles.on_axes(_HALF)
    across, down = np.sqrt([tiles.power[:, 0, _HALF], tiles.power[:, _HALF, 0]])
    has_greens = np.percentile(np.abs(across - down) / tiles.light, 75) < 0.005
    return float(np.mean(uneven & (beyond_gamma | has_greens)))


def _colour_share(tiles: _Tiles) -> float:
    """A colour sensor's filters repeat every four pixels, along both axes."""
    colour = 2 * np.minimum(tiles.power[:, 0, _QUARTER], tiles.power[:, _QUARTER, 0])
    return float(np.mean((colour > (0.01 * tiles.light) ** 2) & (colour > _PEAK * tiles.on_axes(6, 10))))


def _ghost(frame: np.ndarray) -> tuple[float, float]:
    """Resizing moves most of the carrier along x to another period.

    Returns that ghost over what is left, or 0, and its frequency in cycles a pixel.
    """
    bands = frame[: len(frame) // 16 * 16].reshape(-1, 16, frame.shape[1])
    profiles = bands[_spread(len(bands))].mean(1, dtype=np.float32)
    detail = profiles - cv2.blur(profiles, (7, 1))
    detail /= cv2.blur(np.abs(detail), (16, 1)) + 1e-3  # so that no edge outweighs the flat parts
    carrier = cv2.blur(detail * np.resize(np.array([1, -1], np.float32), detail.shape[1]), (32, 1))
    # Weighted by the carrier, its ghost adds up over the whole frame, and the scene's own detail does not.
    weighted = (carrier * detail).sum(0)
    spectrum = np.abs(np.fft.rfft(weighted * np.hanning(len(weighted)), 4 * len(weighted)))
    cycles_per_px = np.fft.rfftfreq(4 * len(weighted))
    band = (cycles_per_px > 0.08) & (cycles_per_px < 0.47) & (np.abs(cycles_per_px - 0.25) > 0.01)
    peak = np.argmax(spectrum * band)
    is_peak = spectrum[peak] > _PEAK * np.median(spectrum[band])
    return float(is_peak * 2 * spectrum[peak] / (spectrum[-1] + 1e-9)), float(cycles_per_px[peak])


def _repeats(frame: np.ndarray) -> bool:
    """Whether the scene has a pattern along x, whose harmonics would pass for a ghost."""
    profile = frame[::4].mean(0)
    spectrum = np.abs(np.fft.rfft((profile - profile.mean()) * np.hanning(len(profile))))
    cycles_per_px = np.fft.rfftfreq(len(profile))
    coarse = (cycles_per_px > _PATTERN_BAND[0]) & (cycles_per_px < _PATTERN_BAND[1])
    return bool((spectrum > _PEAK * scipy.ndimage.median_filter(spectrum, 21))[coarse].any())


def _is_resized(frame: np.ndarray) -> bool:
    """A resizing has one ghost in both axes. A pattern on the table, seen at a slant, has two different ones."""
    (ratio_x, frequency_x), (ratio_y, frequency_y) = _ghost(frame), _ghost(frame.T)
    has_ghost = min(ratio_x, ratio_y) > _MAX_GHOST_RATIO and abs(frequency_x - frequency_y) < _SAME_GHOST
    return has_ghost and not _repeats(frame)


def _is_smoothed(tiles: _Tiles) -> bool:
    """Photon noise is as strong from one pixel to the next as at any scale. Blurring leaves only coarser detail."""
    bright = tiles.light > _LEAST_BRIGHT_STEPS
    if bright.sum() < _MIN_TILES:
        return False
    finest = tiles.variance(slice(_HALF - 3, _HALF))[bright]
    coarser = tiles.variance(slice(_QUARTER, _QUARTER + 4))[bright]
    least = _ROUNDING_VARIANCE + (tiles.light**2 / tiles.shares)[bright] / _DEEPEST_WELL
    return bool(np.median(finest / least) < 1 and np.median(finest / (coarser + 1e-6)) < _SMOOTHED_RATIO)


def _verdict(frame: np.ndarray, tiles: _Tiles, sensor: str, values: dict[str, float]) -> tuple[Level, str]:
    if values["jpeg_ratio"] < _MIN_JPEG_RATIO:
        return Level.ERROR, "the frame has been through JPEG, which destroys a mosaic: send or save it raw, or as PNG"
    if values["bayer_share"] > _MARKED_SHARE:
        return Level.ERROR, f"the cells are a Bayer pattern, and not four polarizers: {_ORDINARY}"
    by_chance = 0.02 + 0.3 / len(tiles.light) ** 0.5
    if values["carrier_share"] < by_chance and _is_smoothed(tiles):
        return Level.ERROR, (
            "the frame has no polarizer pattern, and has been smoothed, for it lacks a raw sensor's noise: "
            f"turn off resizing and the camera's own processing; or, {_ORDINARY}"
        )
    if _is_resized(frame):
        return Level.ERROR, "the frame has been resized, which destroys a mosaic: use the camera's raw frames"
    if values["carrier_share"] < by_chance:
        return Level.UNKNOWN, f"no polarization shows, as in a dark or matt scene; {_ORDINARY}"
    if sensor == "mono" and values["colour_share"] > _MARKED_SHARE:
        return Level.ERROR, "the frame has a colour sensor's pattern: set sensor to 'color'"
    return Level.OK, f"the polarizers' pattern shows in {values['carrier_share']:.0%} of the frame"


def check_mosaic(frame: np.ndarray, settings: SensorSettings) -> Finding | None:
    if not settings.is_mosaic:
        return None
    frame = np.atleast_3d(frame)[..., 0]
    tiles = _Tiles(frame, settings) if min(frame.shape) >= _TILE_PX else None
    if tiles is None or len(tiles.light) < _MIN_TILES or tiles.light.std() < 0.01 * tiles.light.mean():
        return Finding("mosaic", Level.UNKNOWN, "too little of the frame shows a well exposed scene")
    values = {
        "carrier_share": _carrier_share(tiles),
        "jpeg_ratio": _jpeg_ratio(tiles),
        "bayer_share": _bayer_share(tiles),
        "colour_share": _colour_share(tiles),
    }
    return Finding("mosaic", *_verdict(frame, tiles, settings.sensor, values), values)
