"""`pol-stereo check`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from ..base.errors import InputError
from ..diagnostics.findings import SIDES, Finding, Level, RigError, WithheldPairError
from ..diagnostics.registry import check_raw_frames
from ..diagnostics.sensor_setup import SensorSetup, work_out_sensor
from ..io.buffers import decode_image
from ..io.calibration import write_camera
from ..io.files import write_image
from ..io.outputs import own_outputs
from ..io.recordings import BagSettings, Cameras, PairingSettings, bag_pairs
from ..polarization.frames import standard_frame
from ..polarization.sensor import SensorSettings
from ..polarization.stokes import default_device
from ..settings import StereoSettings
from ..stereo.frontend import check_frames, frame_size_px
from ..stereo.rectification import Rectification
from .flags import add_flags, from_flags
from .inputs import add_input_flags, bag_cameras, file_cameras, file_frames

Pair = list[np.ndarray]
_MOST_PAIRS = 12
_FIRST_PAIRS, _BAG_STEP = 4, 10  # a bag gives its first pairs, and then one in ten
_PARAMETERS, _PICTURE = "params.yaml", "sheet.png"


def configure(parser: ArgumentParser) -> None:
    add_input_flags(parser)
    parser.add_argument("--live", action="store_true", help="listen to the cameras, on --left-topic and --right-topic")
    parser.add_argument("--seconds", type=float, default=3.0, help="how long --live listens [%(default)s]")
    parser.add_argument("--out", type=Path, help="a folder for the parameter file, the picture and the calibration")
    add_flags(parser, SensorSettings)


def _read(arguments: Namespace, sensor: SensorSettings) -> tuple[list[Pair], Cameras | None]:
    pairing, stored = from_flags(arguments, BagSettings), file_cameras(arguments)
    if arguments.live:
        from ..ros.live_pairs import live_pairs  # only this needs ROS

        if arguments.bag or arguments.left or arguments.right or not 0 < arguments.seconds <= 600:
            raise InputError("--live takes no --bag, --left or --right, and --seconds from above 0 to 600")
        topics = [pairing.left_topic or "left/image_raw", pairing.right_topic or "right/image_raw"]
        pairs = live_pairs(topics, pairing, arguments.seconds, _MOST_PAIRS)
        cameras = bag_cameras(stored, pairs[0].cameras)
        cameras = cameras and pairing.cameras_for(cameras, topics)
    elif arguments.bag:
        chosen = (x for i, x in enumerate(bag_pairs(arguments.bag, pairing)) if i < _FIRST_PAIRS or i % _BAG_STEP == 0)
        pairs = list(islice(chosen, _MOST_PAIRS))
        cameras = bag_cameras(stored, pairs[0].cameras)
    elif arguments.left and arguments.right:
        return [list(file_frames(arguments, sensor.is_mosaic))], stored
    else:
        raise InputError("give --live, or --bag, or --left and --right")
    return [[decode_image(x, sensor.sensor, sensor.bit_depth) for x in pair.images] for pair in pairs], cameras


def _liveness(pairs: list[Pair]) -> Finding:
    if all(not np.array_equal(first, last) for first, last in zip(pairs[0], pairs[-1], strict=True)):
        return Finding("motion", Level.OK, "both cameras send new frames")
    return Finding("motion", Level.UNKNOWN, "a frozen camera shows only in changing pairs: give --live or --bag")


def _check_rig(
    pairs: list[Pair], cameras: Cameras | None, sensor: SensorSettings
) -> tuple[list[Finding], Cameras | None]:
    """The findings, and the calibration with any correction in it, if it can be used."""
    if cameras is None:
        missing = Finding("calibration", Level.UNKNOWN, "there is none: give --left-info and --right-info")
        return [*check_raw_frames(pairs[0], sensor), missing], None
    try:
        check_frames(pairs[0][0], pairs[0][1], cameras, sensor)
    except InputError as error:
        return [*check_raw_frames(pairs[0], sensor), Finding("calibration", Level.ERROR, str(error))], None
    rectification = Rectification(StereoSettings(**asdict(sensor)), default_device(), consecutive=True)
    faults: dict[str, Finding] = {}
    for left, right in pairs:
        with suppress(RigError, WithheldPairError):
            rectification(left, right, cameras)
        faults |= {x.name: x for x in rectification.findings if x.level is Level.ERROR}
    baseline_mm = 1000 * cameras[1].baseline_m
    text = f"it fits the frames' size; measure that the cameras are {baseline_mm:.1f} mm apart, as it says"
    findings = {x.name: x for x in rectification.findings} | faults
    findings["calibration"] = Finding("calibration", Level.OK, text, {"baseline_mm": baseline_mm})
    if not {"order", "alignment"} & findings.keys():
        findings["alignment"] = Finding("alignment", Level.UNKNOWN, "set the frames right first")
    return list(findings.values()), None if faults else rectification.corrected_cameras or cameras


def _transform_command(cameras: Cameras) -> str:
    raw_from_rectified = Rotation.from_matrix(cameras[0].rectified_from_cam.T)
    quaternion = " ".join(f"--q{axis} {x:.8f}" for axis, x in zip("xyzw", raw_from_rectified.as_quat(), strict=True))
    angle_deg = np.degrees(raw_from_rectified.magnitude())
    return (
        f"The outputs' frame is rotated {angle_deg:.2f} degrees from the left camera's. "
        "With a hand-eye result for the raw image, publish this too:\n"
        f"  ros2 run tf2_ros static_transform_publisher {quaternion} "
        "--frame-id left_raw_optical_frame --child-frame-id left_optical_frame"
    )


def _write(folder: Path, setup: SensorSetup, cameras: Cameras | None, pairing: BagSettings) -> list[str]:
    """Returns the files' names."""
    calibrations = {f"{side}.yaml": camera for side, camera in zip(SIDES, cameras or (), strict=False)}
    names = [_PARAMETERS, *([] if setup.picture is None else [_PICTURE]), *calibrations]
    parameters = asdict(setup.settings)
    # A default must not override the driver's preset.
    given = {name: (getattr(pairing, name), default) for name, default in asdict(PairingSettings()).items()}
    parameters |= {name: value for name, (value, default) in given.items() if value != default}
    parameters |= {f"{Path(name).stem}_info": str((folder / name).absolute()) for name in calibrations}
    untested = "".join(f"# Not tested: {x.name}\n" for x in setup.findings if x.level is Level.UNKNOWN)
    text = yaml.safe_dump({"/**": {"ros__parameters": parameters}}, sort_keys=False, allow_unicode=True)
    with own_outputs(folder, "check", names):
        (folder / _PARAMETERS).write_text(untested + text, encoding="utf-8")
        if setup.picture is not None:
            write_image(folder / _PICTURE, setup.picture)
        for name, camera in calibrations.items():
            write_camera(folder / name, camera, Path(name).stem)
    return names


def run(arguments: Namespace) -> None:
    given = from_flags(arguments, SensorSettings)
    pairs, cameras = _read(arguments, given)
    pairs = [[standard_frame(frame, replace(given, bit_depth=16)) for frame in pair] for pair in pairs]
    for frame in (frame for pair in pairs for frame in pair):
        frame_size_px(pairs[0][0], frame)
    offsets_px = [camera.roi_px[:2] for camera in cameras] if cameras else [(0, 0)] * 2
    setup = work_out_sensor(pairs, offsets_px, given)
    of_rig, corrected = _check_rig(pairs, cameras, setup.settings)
    frozen = any(finding.name.endswith(" camera") for finding in of_rig)
    findings = [*setup.findings, *of_rig, *([] if frozen else [_liveness(pairs)])]
    print("\n".join(f"{finding.level.value:8}{finding}" for finding in findings))
    if corrected:
        print(f"\n{_transform_command(corrected)}")
    if arguments.out:
        names = _write(arguments.out, setup, corrected, from_flags(arguments, BagSettings))
        print(f"\nWrote {', '.join(names)} to {arguments.out}. Launch with params_file:={arguments.out / _PARAMETERS}")
    else:
        print("\nGive --out FOLDER for a parameter file, a picture of the sheet, and the corrected calibration.")
    if any(finding.level in (Level.WARNING, Level.ERROR) for finding in findings):
        sys.exit(1)
