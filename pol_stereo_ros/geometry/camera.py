"""One camera's calibration, with the meaning that sensor_msgs/CameraInfo gives it."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from ..base.errors import InputError

_COEFFICIENT_COUNTS = {"plumb_bob": (0, 4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_MODEL_SYNONYMS = {"radtan": "plumb_bob", "none": "plumb_bob", "equi": "equidistant", "fisheye": "equidistant"}
_LEAST_FOCAL_SHARE = 0.05  # of the image's width; less is a field of view beyond 168 degrees
_MOST_SKEW_PX = 1.0  # at the image's edge; rectification ignores skew
_MOST_TANGENTIAL = 0.1  # real lenses stay below a tenth of this


def lens_model(name: str, distortion: np.ndarray) -> str:
    """ROS's name of a distortion model. Where none is given and the coefficients fit two, it is empty."""
    name = name.strip().lower()
    if name or (len(distortion) == 4 and distortion.any()):
        return _MODEL_SYNONYMS.get(name, name)
    return "rational_polynomial" if len(distortion) > 5 else "plumb_bob"


def resizing(scale_x: float, scale_y: float) -> np.ndarray:
    """The homography [3, 3] of a resize. Pixel centres are at whole numbers, so the origin moves too."""
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Camera:
    size_px: tuple[int, int]  # width, height
    intrinsics: np.ndarray  # K [3, 3]
    projection: np.ndarray  # P [3, 4]
    rectified_from_cam: np.ndarray = field(default_factory=lambda: np.eye(3))  # R
    distortion: np.ndarray = field(default_factory=lambda: np.zeros(5))
    distortion_model: str = "plumb_bob"
    binning: tuple[int, int] = (1, 1)
    roi_px: tuple[int, int, int, int] = (0, 0, 0, 0)  # x, y, width, height; all zero is the full frame
    is_rectification_ours: bool = field(default=False, compare=False)  # the calibration held a pose, and no R or P

    @classmethod
    def ideal(cls, size_px: tuple[int, int], intrinsics: np.ndarray, baseline_m: float = 0.0) -> "Camera":
        """A rectified camera, `baseline_m` to the right of the left one."""
        return cls(size_px, intrinsics, np.c_[intrinsics, [0.0 - intrinsics[0, 0] * baseline_m, 0, 0]])

    @property
    def baseline_m(self) -> float:
        """How far it lies to the right of its pair's left camera."""
        return float(-self.projection[0, 3] / self.projection[0, 0])

    @property
    def frame_size_px(self) -> tuple[int, int]:
        """The (width, height) of the frames that the camera sends."""
        width, height = self.roi_px[2] or self.size_px[0], self.roi_px[3] or self.size_px[1]
        return width // self.binning[0], height // self.binning[1]

    def check(self, name: str) -> None:
        """Refuse a calibration that cannot rectify an image."""
        matrices = self.intrinsics, self.projection, self.rectified_from_cam, self.distortion
        if not all(np.isfinite(matrix).all() for matrix in matrices):
            raise InputError(f"the {name} calibration holds NaN or infinity")
        if min(*np.diag(self.intrinsics)[:2], self.projection[0, 0], *self.size_px) <= 0:
            raise InputError(f"the {name} camera is uncalibrated: its focal length or image size is zero")
        self._check_matrices(name)
        self._check_centre(name)
        rotation = self.rectified_from_cam
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2) or np.linalg.det(rotation) < 0:
            raise InputError(f"the {name} calibration's rectification matrix is not a rotation")
        if self.distortion.any():
            self._check_lens(name)

    def _check_matrices(self, name: str) -> None:
        for label, matrix in (("camera matrix", self.intrinsics), ("projection matrix", self.projection[:, :3])):
            if not np.allclose([matrix[1, 0], *matrix[2]], [0, 0, 0, 1], atol=1e-6):
                raise InputError(
                    f"the {name} {label}'s last row does not begin 0, 0, 1: it is probably transposed, as MATLAB "
                    "stores it. Export with stereoParametersToOpenCV, which also mends the rotation and the distortion"
                )
            if min(matrix[0, 0], matrix[1, 1]) < _LEAST_FOCAL_SHARE * self.size_px[0]:
                raise InputError(
                    f"the {name} {label}'s focal length is {min(matrix[0, 0], matrix[1, 1]):.4g}: "
                    "it must be in pixels, and not in millimetres or as a share of the image"
                )
            if abs(matrix[0, 1]) / matrix[1, 1] * self.size_px[1] / 2 > _MOST_SKEW_PX:
                raise InputError(f"the {name} {label} has a skew of {matrix[0, 1]:.3g}: calibrate without skew")

    def _check_lens(self, name: str) -> None:
        if not self.distortion_model:
            raise InputError(
                f"the {name} calibration has 4 distortion coefficients and no model, so it may be a fisheye: "
                "set distortion_model to equidistant or plumb_bob. For an ost.txt, use the YAML files saved with it"
            )
        if len(self.distortion) not in _COEFFICIENT_COUNTS.get(self.distortion_model, ()):
            raise InputError(
                f"the {name} calibration has {len(self.distortion)} coefficients for the model "
                f"'{self.distortion_model}'; use plumb_bob (5), rational_polynomial (8) or equidistant (4)"
            )
        if self.distortion_model != "equidistant" and np.abs(self.distortion[2:4]).max() > _MOST_TANGENTIAL:
            raise InputError(
                f"the {name} calibration's tangential distortion, {self.distortion[2:4].tolist()}, is too large for a "
                "lens: the order must be k1, k2, p1, p2, k3, and a fisheye needs the model equidistant"
            )

    def _check_centre(self, name: str) -> None:
        """Some drivers overwrite the size and leave K, and depth would then be wrong without a sign."""
        centre_px, size_px = self.intrinsics[:2, 2], np.array(self.size_px)
        off_centre, if_transposed = (np.abs(centre_px / size - 0.5).max() for size in (size_px, size_px[::-1]))
        found = f"the {name} calibration's principal point ({centre_px[0]:.0f}, {centre_px[1]:.0f})"
        found += f" does not fit its size, {size_px[0]}x{size_px[1]}"
        if any((np.abs(centre_px / (size_px * scale) - 0.5) < 0.06).all() for scale in (0.5, 2)):
            raise InputError(f"{found}: it was made at half or twice that resolution")
        if size_px[0] < size_px[1] and centre_px[0] > centre_px[1] and off_centre > max(0.15, if_transposed):
            raise InputError(f"{found}: width and height look transposed")

    def fitted(self, image_size_px: tuple[int, int], name: str, scales: tuple[float, ...] = (1,)) -> "Camera":
        """This calibration in the pixels of an image, which may be `scales` times the calibrated size."""
        x, y, width, height = self.roi_px
        expected = self.frame_size_px
        scale = next((s for s in scales if (expected[0] * s, expected[1] * s) == image_size_px), None)
        if scale is None:
            cropped = " after its ROI and binning" if expected != self.size_px else ""
            is_double = image_size_px in ((2 * expected[0], expected[1]), (expected[0], 2 * expected[1]))
            advice = ": if it holds both views, split it into its halves" if is_double else ""
            raise InputError(
                f"the {name} image is {image_size_px[0]}x{image_size_px[1]}, "
                f"but its calibration is for {expected[0]}x{expected[1]}{cropped}{advice}"
            )
        if (width, height) == self.size_px:
            x = y = 0  # calibrated on the cropped image, so K has the offset in it already
        if x + width > self.size_px[0] or y + height > self.size_px[1]:
            raise InputError(
                f"the {name} ROI {self.roi_px} lies outside the calibrated {self.size_px[0]}x{self.size_px[1]}"
            )
        to_image = resizing(scale / self.binning[0], scale / self.binning[1]) @ [[1, 0, -x], [0, 1, -y], [0, 0, 1]]
        return replace(
            self,
            size_px=image_size_px,
            intrinsics=to_image @ self.intrinsics,
            projection=to_image @ self.projection,
            binning=(1, 1),
            roi_px=(0, 0, 0, 0),
        )

    def read_out_as(self, live: "Camera | None") -> "Camera":
        """A file knows the lens, but only the driver knows which part of the sensor it reads out."""
        if live is None or live.roi_px in ((0, 0, 0, 0), (0, 0, *live.size_px)):
            return self
        if any(live.size_px) and self.size_px not in (live.size_px, live.roi_px[2:]):
            raise InputError(
                f"the driver's ROI is within {live.size_px}, but the calibration file is for {self.size_px}"
            )
        return replace(self, roi_px=live.roi_px, binning=live.binning)

    def after_rectification(self) -> "Camera":
        """The camera of images that were rectified with this calibration, such as image_proc's image_rect."""
        rectified = replace(
            self,
            intrinsics=self.projection[:, :3],
            rectified_from_cam=np.eye(3),
            distortion=np.zeros(5),
            distortion_model="plumb_bob",
        )
        is_turned = not np.allclose(self.rectified_from_cam, np.eye(3), atol=1e-6)
        if self.is_rectification_ours and (is_turned or self.distortion.any()):
            raise InputError(
                "the images are rectified already, and this calibration does not say how: give the raw images, or "
                "ROS files with the projection matrices that were used. If they are raw, set input_images to raw"
            )
        return rectified

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and all(
            np.array_equal(getattr(self, x.name), getattr(other, x.name)) for x in fields(self) if x.compare
        )
