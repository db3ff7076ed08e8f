import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from support import cameras

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.geometry.camera import Camera
from pol_stereo_ros.geometry.rig import check_pair, working_rig
from pol_stereo_ros.io.calibration import read_calibration, write_camera

EDITS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "whole numbers": lambda text: text.replace(".0,", ",").replace(".0]", "]"),
    "tabs": lambda text: text.replace("\n  ", "\n\t"),
    "quoted": lambda text: re.sub(r"(?<=[\[ ])(?<!%YAML )(-?\d[-+.\de]*)", r'"\1"', text),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "upper case": str.upper,
    "exponent": lambda text: text.replace("0.06]", "6e-02]").replace("1.0e-09", "1e-09"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_ros_yaml_as_editors_save_it(tmp_path, edit):
    pair = tuple(replace(camera, distortion=np.array([-0.2, 0, 1e-9, 0, 0.06])) for camera in cameras())
    paths = [tmp_path / "left.yaml", tmp_path / "right.yaml"]
    for path, camera in zip(paths, pair, strict=True):
        write_camera(path, camera, path.stem)
        path.write_bytes(EDITS[edit](path.read_text()).encode())
    assert read_calibration(*paths) == pair


def write_kalibr(path, intrinsics, distortion, model, right_from_left):
    entry = {
        "intrinsics": intrinsics[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
        "distortion_coeffs": distortion.tolist(),
        "distortion_model": {"plumb_bob": "radtan"}.get(model, model),
        "resolution": [640, 480],
    }
    path.write_text(
        "# as OpenVINS saves it\n%YAML:1.0\n"
        + yaml.safe_dump({"cam0": entry, "cam1": entry | {"T_cn_cnm1": right_from_left.tolist()}})
    )


def write_opencv(path, intrinsics, distortion, model, right_from_left):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    content = {
        "M1": intrinsics,
        "M2": intrinsics,
        "D1": distortion[None],
        "D2": distortion[None],
        "distortion_model": model,
    }
    content |= {
        "R": right_from_left[:3, :3].copy(),
        "T": right_from_left[:3, 3:].copy(),
        "image_width": 640,
        "image_height": 480,
    }
    for key, value in content.items():
        storage.write(key, value)
    storage.release()


@pytest.mark.parametrize("edit", ["clean", "crlf", "bom", "quoted"])
@pytest.mark.parametrize(
    ("write", "name", "model", "count"),
    [
        (write_kalibr, "rig.yaml", "plumb_bob", 4),
        (write_kalibr, "rig.yaml", "equidistant", 4),
        (write_opencv, "rig.yml", "rational_polynomial", 8),
        (write_opencv, "rig.xml", "equidistant", 4),
    ],
)
def test_random_rigs_triangulate(tmp_path, write, name, model, count, edit):
    rng, path = np.random.default_rng(0), tmp_path / name
    lens = cv2.fisheye if model == "equidistant" else cv2
    for _ in range(5):
        intrinsics = np.array([[rng.uniform(500, 600), 0, 315], [0, rng.uniform(500, 600), 245], [0, 0, 1]])
        distortion, pose = rng.normal(0, 0.005, count), np.eye(4)
        pose[:3] = np.c_[cv2.Rodrigues(rng.normal(0, 0.05, 3))[0], rng.normal([-0.08, 0, 0], 0.004)]
        write(path, intrinsics, distortion, model, pose)
        path.write_bytes(EDITS[edit](path.read_text()).encode())
        pair = read_calibration(path)
        check_pair(*pair)
        rig, points_m, seen = working_rig(*pair, (640, 480)), rng.uniform([-0.1, -0.1, 0.5], [0.1, 0.1, 1], (9, 3)), []
        for camera, ideal, points in zip(
            pair, (rig.left, rig.right), (points_m, points_m @ pose[:3, :3].T + pose[:3, 3]), strict=True
        ):
            raw_px = lens.projectPoints(points[:, None], np.zeros((3, 1)), np.zeros((3, 1)), intrinsics, distortion)[0]
            seen.append(
                lens.undistortPoints(
                    raw_px, camera.intrinsics, camera.distortion, R=camera.rectified_from_cam, P=ideal.intrinsics
                )[:, 0]
            )
        assert seen[0][:, 1] == pytest.approx(seen[1][:, 1], abs=0.01)
        depth_m = rig.depth_m(seen[0][:, 0] - seen[1][:, 0] + rig.cx_offset_px)
        assert depth_m == pytest.approx(points_m @ pair[0].rectified_from_cam[2], abs=2e-4)


def matrix(values):
    return np.asarray(values).tolist()


def test_other_tools_keys_give_the_same_rig(tmp_path):
    left, right = cameras()
    k, d = matrix(left.intrinsics), [0.0] * 5
    entry = {"intrinsics": [600, 600, 255.5, 127.5], "distortion_coeffs": d[:4], "resolution": [512, 256]}
    imu_from_left = np.eye(4)
    imu_from_left[:3] = np.c_[cv2.Rodrigues(np.array([0.3, -1.0, 2.0]))[0], [0.1, 0.2, 0.3]]
    left_from_right = np.eye(4)
    left_from_right[0, 3] = 0.06
    lenses = {"mtxL": k, "mtxR": k, "distL": d, "distR": d}
    rectified = {"rectL": matrix(np.eye(3)), "rectR": matrix(np.eye(3)), "wL": 512, "hL": 256, "wR": 512, "hR": 256}
    echoed = {"width": 512, "height": 256, "k": k, "d": d, "r": matrix(np.eye(3)), "distortion_model": "plumb_bob"}
    forms = [
        [lenses | {"imageSize": [512, 256], "R": [0, 0, 0], "T": [-0.06, 0, 0]}],
        [lenses | rectified | {"proj_matL": matrix(left.projection), "proj_matR": matrix(right.projection)}],
        [echoed | {"p": matrix(left.projection)}, echoed | {"p": matrix(right.projection)}, None],
        [
            {
                "cam0": entry | {"T_imu_cam": matrix(imu_from_left)},
                "cam1": entry | {"T_imu_cam": matrix(imu_from_left @ left_from_right)},
            }
        ],
    ]
    for documents in forms:
        (tmp_path / "rig.yaml").write_text(yaml.safe_dump_all(documents))
        found = read_calibration(tmp_path / "rig.yaml")
        assert np.array([x.projection for x in found]) == pytest.approx(
            np.array([left.projection, right.projection]), abs=1e-6
        )


def test_four_coefficients_without_a_model_are_refused(tmp_path):
    def rows(values):
        return "\n".join(" ".join(map(str, row)) for row in matrix(values))

    (tmp_path / "ost.txt").write_text(
        "".join(
            f"[image]\nwidth\n512\nheight\n256\n[c]\ncamera matrix\n{rows(x.intrinsics)}\ndistortion\n-0.02 0.01 0 0\n"
            f"rectification\n{rows(np.eye(3))}\nprojection\n{rows(x.projection)}\n"
            for x in cameras()
        )
    )
    with pytest.raises(InputError, match="may be a fisheye"):
        check_pair(*read_calibration(tmp_path / "ost.txt"))


def test_a_file_can_state_a_crop_that_the_driver_hides(tmp_path):
    paths = [tmp_path / "left.yaml", tmp_path / "right.yaml"]
    for path, camera in zip(paths, cameras(), strict=True):
        write_camera(path, camera, path.stem)
        path.write_text(path.read_text() + "roi: {x_offset: 56, y_offset: 28, width: 400, height: 200}\n")
    assert read_calibration(*paths)[0].fitted((400, 200), "left").intrinsics[:2, 2].tolist() == [199.5, 99.5]
    made_on_a_crop = tuple(replace(x, size_px=(400, 200), roi_px=(0, 0, 400, 200)) for x in cameras())
    for path, camera in zip(paths, made_on_a_crop, strict=True):
        write_camera(path, camera, path.stem)
    assert read_calibration(*paths) == made_on_a_crop
    check_pair(*made_on_a_crop)


def test_rectified_images_need_the_rectification_that_made_them(tmp_path):
    pose = np.eye(4)
    pose[0, 3] = -0.06
    write_kalibr(tmp_path / "rig.yaml", np.diag([500.0, 500, 1]), np.array([-0.2, 0, 0, 0]), "plumb_bob", pose)
    with pytest.raises(InputError, match="does not say how"):
        read_calibration(tmp_path / "rig.yaml")[0].after_rectification()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a calibration"),
        (b"a: [1,", "damaged"),
        (b"\x89PNG\r\n", "not UTF-8"),
        (b"image_width: 640\n", "found 1 camera"),
        (b"cam0: {}\n", "cam0 and cam1"),
        (b"%YAML:1.0\nM1: !!opencv-matrix\n  rows: [", "damaged"),
        (b" " * 2**21, "too large"),
    ],
    ids=range(7),
)
def test_bad_files_are_named(tmp_path, content, cause):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.yaml.*{cause}"):
        read_calibration(tmp_path / "bad.yaml")


def test_a_cut_file_is_refused_or_reads_the_same(tmp_path):
    """Every prefix, as a full disk leaves one."""
    pair, paths = cameras(), [tmp_path / "left.yaml", tmp_path / "right.yaml"]
    for path, camera in zip(paths, pair, strict=True):
        write_camera(path, camera, path.stem)
    whole = paths[1].read_bytes()
    for length in range(0, len(whole), 5):
        paths[1].write_bytes(whole[:length])
        try:
            right = read_calibration(*paths)[1]
        except InputError:
            continue
        assert replace(right, distortion_model="plumb_bob") == pair[1]


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (cameras(baseline_m=-0.06), "swapped"),
        (cameras()[::-1], "swapped"),
        (cameras(baseline_m=0), "no baseline"),
        (cameras(baseline_m=0.06 / 600), "not multiplied"),
        (cameras(focal_px=8), "must be in pixels"),
        ([replace(x, intrinsics=x.intrinsics.T) for x in cameras()], "transposed, as MATLAB"),
        ([replace(x, projection=x.projection.T.reshape(3, 4)) for x in cameras()], "transposed"),
        ([replace(x, intrinsics=x.intrinsics + np.diag([9, 0], 1)) for x in cameras()], "skew"),
        ([replace(x, distortion=np.array([-0.2, 0.1, 0.4, 0, 0])) for x in cameras()], "k1, k2, p1, p2, k3"),
        ([replace(x, size_px=(448, 224)) for x in cameras()], "cropped after calibration"),
        ([replace(x, size_px=(512, 200)) for x in cameras()], "cropped after calibration"),
        ([replace(x, size_px=(512, 228), distortion=np.full(5, 0.01)) for x in cameras()], "cropped after"),
        (cameras(baseline_m=60), "millimetres"),
        ((cameras()[0], cameras(focal_px=700)[1]), "not from one stereo calibration"),
        ((Camera.ideal((512, 256), np.zeros((3, 3))), cameras()[1]), "uncalibrated"),
        ([replace(x, size_px=(1024, 512)) for x in cameras()], "half or twice"),
        ([replace(x, distortion=np.ones(3)) for x in cameras()], "3 coefficients"),
    ],
)
def test_impossible_rigs_name_their_cause(pair, cause):
    with pytest.raises(InputError, match=cause):
        check_pair(*pair)


def test_real_files_that_load(data):
    folder = data / "calibration"
    rovi = read_calibration(folder / "ros_rovi2/left.yaml", folder / "ros_rovi2/right.yaml")
    assert read_calibration(folder / "ros_rovi2/ost.txt") == rovi
    for pair, baseline_m in (
        (rovi, 0.119),
        (read_calibration(folder / "kalibr_openvins_tum_vi/kalibr_imucam_chain.yaml"), 0.101),
    ):
        check_pair(*pair)
        assert working_rig(*pair, pair[0].size_px).baseline_m == pytest.approx(baseline_m, abs=5e-4)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["ros_uby56/left.yaml", "ros_uby56/right.yaml"], "swapped"),
        (["ros_uby56/ost.txt"], "swapped"),
        (["opencv_yml_czoido/intrinsics.yml", "opencv_yml_czoido/extrinsics.yml"], "no image size and no unit"),
        (["kalibr_padrl/camchain-imucam.yaml"], "transposed"),
    ],
)
def test_real_files_that_are_refused(data, names, cause):
    with pytest.raises(InputError, match=cause):
        check_pair(*read_calibration(*(data / "calibration" / name for name in names)))
