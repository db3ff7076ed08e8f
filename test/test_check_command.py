"""`pol-stereo check`, from a rig as it comes out of the box to its parameter file."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from bags import write_bag
from bench import open_bench
from scipy.spatial.transform import Rotation
from support import mosaic, quantized

from pol_stereo_ros.cli.main import main
from pol_stereo_ros.diagnostics.findings import Level
from pol_stereo_ros.diagnostics.sensor_setup import work_out_sensor
from pol_stereo_ros.diagnostics.sheet import angle_deg, find_sheets, fit_gamma
from pol_stereo_ros.io.calibration import read_calibration, write_camera
from pol_stereo_ros.io.files import read_image, write_image
from pol_stereo_ros.polarization.sensor import SensorSettings
from pol_stereo_ros.polarization.stokes import aolp_rad, compute_stokes, dolp
from pol_stereo_ros.ros.settings import StereoNodeSettings
from pol_stereo_ros.simulation.knocks import knocked


def with_sheet(frame, aolp_deg=30):
    """As shares of white. The sheet lies in rows 500 to 700 and columns 100 to 300."""
    shares = 0.9 * frame / 255
    shares[500:700, 100:300] = mosaic((200, 200), 0.3, 0.9, aolp_deg) + np.random.default_rng(0).normal(
        0, 0.003, (200, 200)
    )
    return shares.clip(0, 1)


def check(capsys, *flags):
    """The exit code, each finding's verdict and text by its name, and the whole output."""
    code = 0
    try:
        main(["check", *map(str, flags)])
    except SystemExit as stop:
        code = stop.code
    output = capsys.readouterr().out
    lines = re.findall(r"^(ok|unknown|warning|problem) +([\w ]+): (.*)$", output, re.MULTILINE)
    return code, {name: (verdict, text) for verdict, name, text in lines}, output


def saved(folder, frames, cameras):
    flags = []
    for side, frame, camera in zip(("left", "right"), frames, cameras, strict=True):
        write_image(folder / f"{side}.png", frame)
        write_camera(folder / f"{side}.yaml", camera, side)
        flags += [f"--{side}", folder / f"{side}.png", f"--{side}-info", folder / f"{side}.yaml"]
    return flags


@pytest.mark.parametrize("aolp_deg", [30, 150])
@pytest.mark.parametrize(("row", "column"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_every_layout_is_worked_out_with_gamma_and_bit_depth(sample, aolp_deg, row, column):
    shares = np.roll(with_sheet(sample.frames[0], aolp_deg), (row, column), (0, 1))
    frame = quantized(shares**0.45, 12)
    settings = work_out_sensor([[frame, frame]], [(0, 0)] * 2, SensorSettings()).settings
    assert (settings.bit_depth, settings.gamma) == (12, pytest.approx(0.45, abs=0.02))
    sheet = compute_stokes(frame[520:680, 120:280], settings).stokes.cpu().mean((1, 2), keepdim=True)
    assert np.degrees(aolp_rad(sheet).item()) == pytest.approx(30, abs=1)
    assert dolp(sheet).item() == pytest.approx(0.9, abs=0.03)


def test_a_sheet_at_another_angle_or_two_layouts_are_problems(sample):
    right, level = (quantized(with_sheet(sample.frames[0], x), 8) for x in (30, 0))
    for frames, cause in [([level, level], "no layout explains"), ([right, np.roll(right, 1, 1)], "different layouts")]:
        setup = work_out_sensor([frames], [(0, 0)] * 2, SensorSettings())
        assert setup.settings == SensorSettings()
        assert any(x.level is Level.ERROR and cause in x.text for x in setup.findings)


def test_real_polarizers_are_found(data):
    sheets = find_sheets(read_image(data / "frames/polarizer_IMX250MZR.png"), SensorSettings())
    assert [angle_deg(x, SensorSettings()) for x in sheets] == pytest.approx([83, 44, 175, 135], abs=2)
    assert fit_gamma(sheets).value < 0.7


def test_a_glossy_table_is_no_sheet(sample, workplace):
    assert [find_sheets(frame, SensorSettings()) for frame in (*sample.frames, *workplace.frames)] == [[]] * 4


def test_what_was_not_tested_is_never_ok(sample, tmp_path, capsys):
    code, findings, _ = check(capsys, *saved(tmp_path, sample.frames, sample.cameras))
    assert code == 0
    unknown = {name for name, (verdict, _) in findings.items() if verdict != "ok"}
    assert unknown == {"linearity", "left angles", "right angles", "motion"}
    assert {"order", "alignment", "left mosaic", "cameras"} <= findings.keys()


def test_its_files_set_the_rig_right(sample, tmp_path, capsys):
    frames = [sample.frames[0], knocked(sample.frames[1], sample.cameras[1], (0.3, 0.5, 0))]
    frames = [quantized(with_sheet(frame, 150) ** 0.45, 12) for frame in frames]
    flags, out = saved(tmp_path, frames, sample.cameras), tmp_path / "rig ü"
    code, findings, _ = check(capsys, *flags, "--out", out, "--restamp")
    assert code == 1
    assert "has moved" in findings["alignment"][1]
    parameters = yaml.safe_load((out / "params.yaml").read_bytes())["/**"]["ros__parameters"]
    assert parameters["restamp"]
    assert "max_stamp_offset_s" not in parameters
    settings = StereoNodeSettings(**parameters)
    assert (settings.clockwise, settings.bit_depth, settings.angle_layout) == (True, 12, "90,45,135,0")
    left, right = read_calibration(out / "left.yaml", out / "right.yaml")
    assert left == sample.cameras[0]
    assert np.degrees(cv2.Rodrigues(right.rectified_from_cam)[0][:, 0]) == pytest.approx([-0.3, -0.5, 0], abs=0.06)
    outline = np.argwhere((read_image(out / "sheet.png")[:, :800] == (0, 255, 0)).all(2)) * 1024 / 800
    assert [*outline.min(0), *outline.max(0)] == pytest.approx([500, 100, 700, 300], abs=20)

    flags += ["--left-info", settings.left_info, "--right-info", settings.right_info, "--out", out]
    code, findings, _ = check(capsys, *flags, "--clockwise", "--bit-depth", 12, "--gamma", settings.gamma)
    assert code == 0
    assert {name for name, (verdict, _) in findings.items() if verdict != "ok"} == {"motion"}


def test_it_keeps_a_users_own_calibration(sample, tmp_path, capsys):
    code, *_ = check(capsys, *saved(tmp_path, sample.frames, sample.cameras), "--out", tmp_path)
    assert "not overwritten" in code


def test_the_transform_takes_rectified_points_to_the_raw_frame(sample, tmp_path, capsys):
    rotation = Rotation.from_rotvec([0.2, 0, 0], degrees=True).as_matrix()
    pair = [replace(camera, rectified_from_cam=rotation) for camera in sample.cameras]
    output = check(capsys, *saved(tmp_path, sample.frames, pair))[2]
    published = Rotation.from_quat([float(x) for x in re.findall(r"--q[xyzw] (\S+)", output)])
    assert published.apply(rotation @ [0, 0, 1]) == pytest.approx([0, 0, 1], abs=1e-6)


def test_a_bag_shows_a_frozen_camera(sample, tmp_path, capsys):
    pairs = [(np.roll(sample.frames[0], 2 * i, 1), sample.frames[1]) for i in range(4)]
    code, findings, _ = check(capsys, "--bag", write_bag(tmp_path / "bag", pairs, sample.cameras))
    assert code == 1
    assert findings["right camera"][0] == "problem"


def test_it_listens_to_live_topics(sample, capsys):
    topics = ["--left-topic", "/live/left/image_raw", "--right-topic", "/live/right/image_raw"]
    with open_bench("/live") as bench, ThreadPoolExecutor(1) as thread:
        running = thread.submit(check, capsys, "--live", "--seconds", 1, *topics)
        bench.until(running.done, lambda: bench.send(sample.frames[::-1], sample.cameras), period_s=0.3)
    code, findings, _ = running.result()
    assert code == 1
    assert "swapped" in findings["order"][1]


@pytest.mark.parametrize("order", [(90, 45, 135, 0), (45, 90, 135, 0), (90, 45, 0, 135)])
def test_the_order_of_four_channels_is_worked_out(sample, order):
    raw = quantized(with_sheet(sample.frames[0]), 8)
    behind = {90: raw[::2, ::2], 45: raw[::2, 1::2], 135: raw[1::2, ::2], 0: raw[1::2, 1::2]}
    frame = np.dstack([behind[angle] for angle in order])
    setup = work_out_sensor([[frame, frame]], [(0, 0)] * 2, SensorSettings(sensor="angles"))
    assert setup.settings.channel_deg() == list(order)
    assert any(x.level is Level.ERROR and setup.settings.angle_order in x.text for x in setup.findings)
