"""Working out what no driver reports: the bit depth, the gamma, and where the polarizers lie."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ..polarization.sensor import SensorSettings
from .findings import SIDES, Finding, Level
from .frame_layout import crossed_with_first, measured_crossing
from .sheet import Patch, angle_deg, find_sheets, fit_gamma, sheet_picture

# With this angle, the eight ways that the polarizers can lie give readings that are 15 degrees apart or more.
SHEET_DEG = 30
_TOLERANCE_DEG = 6.0
_LAYOUTS = ("90,45,135,0", "45,90,0,135", "135,0,90,45", "0,135,45,90")
_SAME_GAMMA = 0.12  # as a share
_SHOW_SHEET = f"hold up a polarizer sheet, its axis {SHEET_DEG} degrees counter-clockwise from level in the image"


class SensorSetup(NamedTuple):
    settings: SensorSettings  # those that were given, with what the frames showed to be different
    findings: list[Finding]
    picture: np.ndarray | None  # [H, W, 3] RGB: both views, with their sheets marked


def _bit_depth(frames: Sequence[np.ndarray], settings: SensorSettings) -> tuple[SensorSettings, Finding]:
    if all(frame.dtype == np.uint8 for frame in frames):
        return settings, Finding("bit_depth", Level.OK, "the frames have 8 bits, so it has no effect")
    brightest = max(int(frame.max()) for frame in frames)
    lowest_bits_unused = not any((frame & 3).any() for frame in frames)
    values = {"brightest": brightest}
    if brightest in (2**10 - 1, 2**12 - 1, 2**14 - 1):
        bits = brightest.bit_length()
    elif brightest >= 2**14 or (lowest_bits_unused and brightest >= 2**10):
        bits = 16
    elif 2**10 <= brightest < 2**12:
        bits = 12
    else:
        text = f"the brightest pixel is {brightest}, which fits several: show the cameras a highlight or a lamp"
        holding = settings if brightest < 2**settings.bit_depth else replace(settings, bit_depth=16)
        return holding, Finding("bit_depth", Level.UNKNOWN, text, values)
    level, advice = (Level.OK, "which fits") if bits == settings.bit_depth else (Level.ERROR, "so set")
    text = f"the brightest pixel is {brightest}, {advice} bit_depth: {bits}"
    return replace(settings, bit_depth=bits), Finding("bit_depth", level, text, values)


def _gamma(sheets: Sequence[list[Patch]], settings: SensorSettings) -> tuple[SensorSettings, Finding]:
    fits = [fit_gamma(found) for found in sheets if found]
    gammas = [fit.value for fit in fits if fit.sigma < _SAME_GAMMA * fit.value]
    if not gammas:
        return settings, Finding("linearity", Level.UNKNOWN, _SHOW_SHEET)
    if max(gammas) > (1 + 2 * _SAME_GAMMA) * min(gammas):
        text = f"the left camera behaves as gamma {gammas[0]:.2f} and the right as {gammas[1]:.2f}: turn it off in both"
        return settings, Finding("linearity", Level.ERROR, text)
    gamma = round(float(np.mean(gammas)), 2)
    found = f"the frames behave as gamma {gamma:.2f}"
    if abs(gamma / settings.gamma - 1) < _SAME_GAMMA:
        return settings, Finding("linearity", Level.OK, f"{found}, which fits the setting", {"gamma": gamma})
    chosen = 1.0 if abs(gamma - 1) < _SAME_GAMMA else gamma
    text = f"{found}: set gamma: {chosen:g}" + (", or better, turn gamma off in the cameras" if chosen != 1 else "")
    return replace(settings, gamma=chosen), Finding("linearity", Level.ERROR, text, {"gamma": gamma})


def _orders(settings: SensorSettings, crossed: int) -> list[SensorSettings]:
    """Every order of four channels in which this one is crossed with the first."""
    orders = [replace(settings, angle_order=",".join(order)) for order in permutations(("0", "45", "90", "135"))]
    return [order for order in orders if crossed_with_first(order) == crossed]


def _layouts(settings: SensorSettings) -> list[SensorSettings]:
    """Every way that the polarizers can lie, the present one first."""
    if not settings.is_mosaic:
        mirrored = replace(settings, clockwise=not settings.clockwise)
        return [settings, mirrored, *_orders(settings, crossed_with_first(settings))]
    return [settings, *(replace(settings, angle_layout=x, clockwise=way) for x in _LAYOUTS for way in (False, True))]


def _advice(settings: SensorSettings) -> str:
    name = "angle_layout" if settings.is_mosaic else "angle_order"
    return f'{name}: "{getattr(settings, name)}" and clockwise: {str(settings.clockwise).lower()}'


def _angles(
    sheets: Sequence[list[Patch]], offsets_px: Sequence[tuple[int, int]], settings: SensorSettings
) -> tuple[SensorSettings, list[Finding]]:
    findings, fitting = [], []
    for side, found, offset_px in zip(SIDES, sheets, offsets_px, strict=True):
        readings_deg = [angle_deg(sheet, settings, offset_px) for sheet in found]
        listed = ", ".join(f"{reading:.0f}" for reading in readings_deg)
        layouts = _layouts(settings) if len(found) == 1 else []
        layout = next((x for x in layouts if abs(angle_deg(found[0], x, offset_px) - SHEET_DEG) < _TOLERANCE_DEG), None)
        if not found:
            level, text = Level.UNKNOWN, f"no sheet was found: {_SHOW_SHEET}, and see that it is not overexposed"
        elif len(found) > 1:
            level, text = Level.UNKNOWN, f"{len(found)} sheets or screens read {listed} degrees: leave only one in view"
        elif layout is None:
            level, text = Level.ERROR, f"the sheet reads {listed} degrees, which no layout explains: {_SHOW_SHEET}"
        elif layout == settings:
            level, text = Level.OK, f"the sheet reads {listed} degrees"
        else:
            level, text = Level.ERROR, f"the sheet reads {listed} degrees, and not {SHEET_DEG}: set {_advice(layout)}"
        findings.append(Finding(f"{side} angles", level, text, {"sheet_deg": readings_deg[0]} if layout else {}))
        fitting += [layout] if layout else []
    if len(set(fitting)) > 1:
        text = "the two cameras need different layouts: give both the same ROI offsets, and turn off reverse X and Y"
        return settings, [*findings, Finding("angles", Level.ERROR, text)]
    return (fitting[0] if fitting else settings), findings


def work_out_sensor(
    pairs: Sequence[Sequence[np.ndarray]], offsets_px: Sequence[tuple[int, int]], settings: SensorSettings
) -> SensorSetup:
    """From pairs of frames, of which one should show a sheet at `SHEET_DEG`. `offsets_px` are the two ROIs' corners."""
    settings, of_bits = _bit_depth([frame for pair in pairs for frame in pair], settings)
    if not settings.measures_polarization:
        return SensorSetup(settings, [of_bits], None)
    given_order = settings.angle_order
    if not settings.is_mosaic:  # any scene tells which channels are crossed, and only a sheet which is which
        crossed = measured_crossing(pairs[0][0], settings)
        settings = settings if crossed == crossed_with_first(settings) else _orders(settings, crossed)[0]
    is_reordered = settings.angle_order != given_order
    found = [[find_sheets(frame, settings) for frame in pair] for pair in pairs]
    best = max(range(len(pairs)), key=lambda i: sum(2 * (len(x) == 1) + bool(x) for x in found[i]))
    settings, of_gamma = _gamma(found[best], settings)
    views = []
    for frame, sheets, offset_px in zip(pairs[best], found[best], offsets_px, strict=True):
        labels = [f"{angle_deg(sheet, settings, offset_px):.0f} deg" for sheet in sheets]
        views.append(sheet_picture(frame, settings, sheets, labels))
    settings, of_angles = _angles(found[best], offsets_px, settings)
    if is_reordered and not any(finding.values for finding in of_angles):
        settings = replace(settings, angle_order=given_order)  # no sheet was read, so the new one is a mere guess
    elif is_reordered:
        text = f"the channels come in another order: set {_advice(settings)}"
        of_angles = [Finding("angle_order", Level.ERROR, text), *(x for x in of_angles if x.level is not Level.OK)]
    return SensorSetup(settings, [of_bits, of_gamma, *of_angles], np.hstack(views))
