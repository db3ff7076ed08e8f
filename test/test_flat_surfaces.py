"""Planes for benches and panes, on made-up maps whose answer is known."""

import cv2
import numpy as np
import pytest
import torch

from pol_stereo_ros.stereo.coarse_grid import Lens
from pol_stereo_ros.stereo.flat_surfaces import with_flat_surfaces
from pol_stereo_ros.stereo.photometry import Textures
from pol_stereo_ros.stereo.surface_planes import Matches, surface_planes

BENCH, WALL, PANE, FRAME = range(4)
LENS = Lens(*torch.tensor([300.0, 127.5, 95.5]))
Y, X = torch.meshgrid(torch.arange(192.0), torch.arange(256.0), indexing="ij")
RAYS = torch.stack([(X - 127.5) / 300, (Y - 95.5) / 300, torch.ones_like(X)], -1)
PLANE_PX = torch.tensor([6.0, 50, 40])
TRUTH_PX = RAYS @ PLANE_PX


def box(left, right, top, bottom):
    return (left <= X) & (right > X) & (top <= Y) & (bottom > Y)


def reflected_light(dolp):
    """A Stokes image of the plane. Reflection polarizes at right angles to the plane of incidence."""
    field = torch.linalg.cross(RAYS, PLANE_PX.expand_as(RAYS))
    doubled_rad = 2 * torch.atan2(-field[..., 1], field[..., 0])
    noise = 0.02 * torch.randn(3, 192, 256, generator=torch.Generator().manual_seed(0))
    return torch.stack([torch.ones_like(X), dolp * doubled_rad.cos(), dolp * doubled_rad.sin()]) + noise


def with_planes(matches, maps, left, right=None):
    """Unless the right view is given, the two share no texture."""
    right = reflected_light(0).flip(1) if right is None else right
    textures = Textures(left, right, matches.disparity_px, torch.tensor(0.0))
    planes = surface_planes(matches, maps, left, textures, LENS)
    return with_flat_surfaces(matches, planes, maps, left[0], textures)[:2]


def filled(matched, surfaces, stokes=None, disparity_px=TRUTH_PX):
    """Only `matched` pixels have a match, and the rest a flat, doubtful guess."""
    noise_px = 0.3 * torch.from_numpy(np.random.default_rng(0).normal(size=X.shape)).float()
    matches = Matches(torch.where(matched, disparity_px + noise_px, 30), 0.1 + 0.85 * matched, torch.zeros_like(X))
    maps = torch.stack([surfaces.get(kind, X < 0).float() for kind in range(4)])
    return with_planes(matches, maps, reflected_light(0) if stokes is None else stokes)[0]


def right_share(result, where=X >= 0, truth_px=TRUTH_PX):
    return ((result.confidence >= 0.5) & ((result.disparity_px - truth_px).abs() < 1))[where].float().mean()


def wrong_share(result, where=X >= 0, truth_px=TRUTH_PX):
    return ((result.confidence >= 0.5) & ((result.disparity_px - truth_px).abs() > 2))[where].float().mean()


MARKS = box(20, 50, 20, 40) | box(200, 230, 30, 50) | box(100, 130, 150, 170)


def test_three_marks_give_a_blank_bench_its_depth():
    assert right_share(filled(MARKS, {BENCH: X >= 0})) > 0.97


def test_one_mark_is_enough_only_with_polarization():
    mark = box(110, 140, 80, 105)
    assert right_share(filled(mark, {BENCH: X >= 0}, reflected_light(0.1))) > 0.9
    alone = filled(mark, {BENCH: X >= 0})
    assert (alone.confidence >= 0.5).float().mean() < 0.5
    assert wrong_share(alone) == 0


def test_a_bench_with_no_match_gets_no_depth():
    assert (filled(X < 0, {BENCH: X >= 0}, reflected_light(0.1)).confidence < 0.5).all()


ALL_BENCH = torch.stack([torch.full_like(X, kind == BENCH) for kind in range(4)])


def marked_views(truth_px, contrast):
    """Both Stokes images of a surface with marks of this contrast, under a noise of 0.02."""
    rng = np.random.default_rng(0)
    marks = cv2.GaussianBlur(rng.standard_normal((192, 400), np.float32), (0, 0), 1.5)
    marks *= contrast / marks.std()
    views = cv2.remap(marks, (100 + X - truth_px).numpy(), Y.numpy(), cv2.INTER_LINEAR), marks[:, 100:356]
    lights = (torch.from_numpy(1 + view + 0.02 * rng.standard_normal(view.shape, np.float32)) for view in views)
    return [torch.stack([light, 0 * X, 0 * X]) for light in lights]


def test_a_plane_leaves_a_sagging_cloth_its_measured_depth_and_says_what_it_filled():
    truth_px = TRUTH_PX - 6 * torch.exp(-((X - 160) ** 2 + (Y - 96) ** 2) / (2 * 25**2))
    blank = box(0, 256, 0, 30)
    left, right = marked_views(truth_px, 0.1)
    left[0, blank] = right[0, blank] = 1
    matches = Matches(torch.where(blank, 30, truth_px), torch.where(blank, 0.1, 0.7), 0 * X)
    result, is_filled = with_planes(matches, ALL_BENCH, left, right)
    hollow = truth_px < TRUTH_PX - 2
    assert right_share(result, hollow, truth_px) > 0.97
    assert is_filled[hollow].float().mean() < 0.03
    assert is_filled[blank].float().mean() > 0.9


def test_marks_below_the_noise_give_the_tilt_that_the_network_guessed_wrongly():
    guess_px = TRUTH_PX - 0.25 * 50 * (RAYS[..., 1] - 0.1)  # right along one row, where things stand
    matches = Matches(guess_px, 0.3 + 0.5 * torch.exp(-(((RAYS[..., 1] - 0.1) / 0.06) ** 2)), 0 * X)
    left, right = marked_views(TRUTH_PX, 0.005)
    planes = surface_planes(matches, ALL_BENCH, left, Textures(left, right, guess_px, torch.tensor(0.0)), LENS)
    assert torch.cosine_similarity(planes.coefficients[0, 0], PLANE_PX, 0) > np.cos(np.radians(2))


def test_a_reflection_is_no_hole():
    reflection = box(150, 166, 100, 116)
    result = filled(box(0, 256, 0, 192) & (X % 40 < 20) | reflection, {BENCH: X >= 0}, None, TRUTH_PX - 12 * reflection)
    assert right_share(result, reflection) == 1


@pytest.mark.parametrize("matched", [True, False])
def test_a_bar_that_is_taken_for_a_mark_gets_no_depth_behind_it(matched):
    bar, stokes = box(0, 256, 90, 98), reflected_light(0)
    stokes[0, bar] = 1 if matched else 0.3
    result = filled(MARKS | (bar & matched), {BENCH: X >= 0}, stokes, TRUTH_PX + 25 * bar)
    assert wrong_share(result, bar, TRUTH_PX + 25) == 0
    assert right_share(result, Y > 140) > 0.9


def test_a_floor_below_the_bench_keeps_its_own_depth():
    truth_px = torch.where(Y < 60, 0.5 * TRUTH_PX, TRUTH_PX)
    assert right_share(filled(X % 16 < 12, {BENCH: X >= 0}, None, truth_px), X % 16 < 12, truth_px) > 0.99


WALL_PX = RAYS @ torch.tensor([0.0, -32.0, 40.0])  # square to the bench
ON_WALL = WALL_PX > TRUTH_PX
ROOM_PX = torch.maximum(WALL_PX, TRUTH_PX)


def test_a_blank_wall_that_is_matched_only_along_its_foot_is_taken_to_be_upright():
    result = filled(WALL_PX - TRUTH_PX < 2.5, {BENCH: ~ON_WALL, WALL: ON_WALL}, None, ROOM_PX)
    assert right_share(result, ON_WALL, WALL_PX) > 0.9
    assert wrong_share(result, ON_WALL, WALL_PX) == 0


def test_a_window_that_a_glossy_wall_reflects_is_no_hole():
    window = box(150, 185, 10, 35)
    matched = window | (WALL_PX - TRUTH_PX < 10)
    result = filled(matched, {BENCH: ~ON_WALL, WALL: ON_WALL}, None, ROOM_PX - 25 * window)
    assert right_share(result, ON_WALL & ~box(100, 235, 0, 60), WALL_PX) > 0.9
    assert wrong_share(result, ON_WALL & ~window, WALL_PX) == 0


def test_a_wall_that_leans_keeps_its_lean():
    leaning_px = WALL_PX + 14 * RAYS[..., 1]
    on_wall = leaning_px > TRUTH_PX
    result = filled(X % 32 < 16, {BENCH: ~on_wall, WALL: on_wall}, None, torch.maximum(leaning_px, TRUTH_PX))
    assert right_share(result, on_wall, leaning_px) > 0.97


OPENING = box(50, 210, 40, 160)
BORDER = box(38, 222, 28, 172) & ~OPENING


def test_a_pane_that_shows_in_part_gets_its_frames_plane_all_over():
    hand = box(150, 190, 110, 150)
    matched_px = torch.where(hand, TRUTH_PX + 20, torch.where(OPENING, 10, TRUTH_PX))
    result = filled(X >= 0, {FRAME: BORDER, PANE: OPENING & (X < 130)}, None, matched_px)
    assert right_share(result, OPENING & ~hand) > 0.93
    assert (result.transparency > 0.5)[OPENING & ~hand].float().mean() > 0.93
    assert right_share(result, hand, TRUTH_PX + 20) > 0.99
    assert not (result.transparency > 0.5)[~OPENING & ~BORDER].any()


def test_an_empty_frame_stays_open():
    result = filled(X >= 0, {FRAME: BORDER}, None, torch.where(OPENING, 10, TRUTH_PX))
    assert right_share(result, OPENING, 10) > 0.99
    assert not (result.transparency > 0.5).any()


def test_a_label_that_looks_like_a_pane_keeps_its_bottles_depth():
    bottle, label = box(100, 150, 10, 180), box(100, 150, 90, 130)
    maps = torch.stack([label.float() * (kind == PANE) for kind in range(4)])
    result, _ = with_planes(Matches(TRUTH_PX, 0.9 * bottle, bottle.float()), maps, reflected_light(0))
    assert right_share(result, label) == 1


def test_a_pane_without_a_frame_gets_no_depth():
    assert (filled(X >= 0, {PANE: OPENING}).confidence[OPENING] < 0.5).all()
