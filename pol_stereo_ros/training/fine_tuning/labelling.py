"""One recording to one scene."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.errors import InputError
from ...geometry.pair import RectifiedPair
from ...io.calibration import Cameras
from ...io.files import write_image
from ...io.outputs import staged_outputs
from ...io.pictures import depth_picture, depth_span_m, grey_picture, overlay_picture, sheet
from ...io.recordings import BagSettings
from ...io.scenes import write_frames, write_other_takes, write_truth
from ...pipeline import StereoPipeline
from ...polarization.view import PolarizationView
from .takes import Take, read_take, take_path
from .twin_checks import check_still, check_twin
from .twin_truth import true_disparity_px, twin_mask
from .views import both_views, light_of, mean_pair

_AVERAGED_PAIRS = 8
_LEAST_DEPTH = 0.4  # of the twin's pixels


class _Still(NamedTuple):
    mean: RectifiedPair
    left_frame: np.ndarray  # the first, as it was recorded


class Labeller:
    def __init__(self, pipeline: StereoPipeline, stored: Cameras | None, bags: BagSettings) -> None:
        self._pipeline = pipeline
        self._stored = stored
        self._bags = bags

    def _take(self, recording: Path, name: str, count: int) -> Take:
        # One take of the empty scene may serve all the recordings beside it.
        path = take_path(recording, name) or (take_path(recording.parent, name) if name == "empty" else None)
        if path is None:
            raise InputError(f"it has no bag or folder named '{name}'")
        return read_take(path, count, self._stored, self._bags, self._pipeline.settings)

    def _still(self, recording: Path, name: str, glass: Take, cameras: Cameras) -> _Still:
        take = self._take(recording, name, _AVERAGED_PAIRS)
        if take.cameras != glass.cameras:
            raise InputError(f"'{name}' and 'glass' have different calibrations")
        return _Still(
            mean_pair([self._pipeline.rectification.unchecked(*frames, cameras) for frames in take.pairs]),
            take.pairs[0][0],
        )

    def _grey(self, pair: RectifiedPair) -> np.ndarray:
        return PolarizationView(pair.left, self._pipeline.settings).intensity

    def _write_truth(self, folder: Path, glass: RectifiedPair, empty: RectifiedPair, twin: RectifiedPair) -> str:
        for name, pair in (("glass", glass), ("twin", twin)):
            check_still(light_of(pair.left), light_of(empty.left), name)
        views = list(zip(both_views(self._pipeline, twin), both_views(self._pipeline, empty), strict=True))
        masks = [
            twin_mask(*view, light_of(image)) & covered.cpu().numpy()
            for view, image, covered in zip(views, glass.images, glass.covered, strict=True)
        ]
        check_twin(masks[0], light_of(glass.left), light_of(empty.left), light_of(twin.left))
        depths_m = [glass.rig.depth_m(true_disparity_px(*view, mask)) for view, mask in zip(views, masks, strict=True)]
        known = np.isfinite(depths_m[0][masks[0]]).mean()
        if known < _LEAST_DEPTH:
            raise InputError(f"only {known:.0%} of the twin has a depth: it must be matte, and in both cameras' view")
        for right in (False, True):
            write_truth(folder, depths_m[right], masks[right], right)
        panels = {
            "Twin": grey_picture(self._grey(twin)),
            "Mask, on the glass": overlay_picture(self._grey(glass), masks[0]),
            "Depth (black is unknown)": depth_picture(depths_m[0], depth_span_m(depths_m[0])),
        }
        write_image(folder / "preview.png", sheet(panels, columns=3))
        return f"glass on {masks[0].mean():.0%} of the view, {known:.0%} of it with a depth"

    def __call__(self, recording: Path, folder: Path) -> str:
        """Write the scene to `folder`, and say what it holds. A recording without a twin gives one to draw on."""
        glass = self._take(recording, "glass", 1)
        self._pipeline.rectification(*glass.pairs[0], glass.cameras)  # refuses a faulty rig, corrects a knocked one
        cameras = self._pipeline.rectification.corrected_cameras or glass.cameras
        pair = self._pipeline.rectification.unchecked(*glass.pairs[0], cameras)
        names = ("empty", "twin") if take_path(recording, "twin") or take_path(recording, "empty") else ()
        stills = [self._still(recording, name, glass, cameras) for name in names]
        with staged_outputs(folder, "label") as staging:
            write_frames(staging, list(glass.pairs[0]), cameras, self._pipeline.settings)
            write_image(staging / "view.png", self._grey(pair))
            if stills:
                empty, twin = stills
                write_other_takes(staging, empty.left_frame, twin.left_frame, self._pipeline.settings)
                return self._write_truth(staging, pair, empty.mean, twin.mean)
            return f"no twin, so draw the glass on {folder / 'view.png'}, and save the mask as truth_transparent.png"
