"""Layouts of real places: blank, steel or mirror-black benches, bins, cabinets, sashes, shop fronts and close-ups."""

from itertools import pairwise, product

import numpy as np

from ..geometry.surfaces import Surface
from . import furniture, labware, outlines, things
from .labware import placed_box
from .placing import heap, scatter
from .recesses import recess
from .shapes import turn
from .stage import Stage
from .textures import log_uniform
from .things import Parts
from .world import METAL, Material

_STILL = np.eye(3)


def _flat_finish(stage: Stage, surface: Surface) -> Material:
    rng = stage.rng
    finish = things.paint(rng, stage.pixel_m, blank=0)._replace(surface=surface)
    albedo = rng.uniform(0.25, 0.9)
    blank = finish._replace(dark=albedo * (1 - rng.choice([0, log_uniform(rng, 0.01, 0.15)])), bright=albedo)
    kind = rng.choice(
        5, p=[0.38, 0.12, 0.16, 0.2, 0.14] if surface == Surface.BENCH else [0.55, 0.02, 0.02, 0.23, 0.18]
    )
    if kind == 0:
        return blank._replace(roughness=rng.choice([0, 1, 2, 2, 2]))
    if kind == 1:
        return finish._replace(
            kind=METAL, dark=albedo * rng.uniform(0.5, 1), bright=albedo, roughness=rng.choice([0, 1, 2])
        )
    if kind == 2:
        black = log_uniform(rng, 0.004, 0.08)
        return finish._replace(dark=black, bright=black * rng.uniform(1, 1.5), coat=rng.uniform(0.5, 1), roughness=0)
    if kind == 3:
        return finish._replace(dark=finish.dark + (finish.bright - finish.dark) * rng.uniform(0, 0.8))
    return stage.photographed(finish, rng.uniform(1.5, 4) * stage.reach_m)


def _add(stage: Stage, parts: Parts, heading_rad: float, *foot_m: float) -> None:
    for mesh, material in parts:
        stage.world.add(mesh.moved(turn(0, 0, heading_rad), np.array(foot_m, float)), material)


def empty_bench(stage: Stage) -> float:
    """A bench whose top is z = 0, and what is behind it. Returns how far back it reaches, in metres."""
    rng = stage.rng
    heading_rad, back_m = rng.normal(0, 0.3), rng.uniform(0.25, 0.8)
    front_m = rng.choice([rng.uniform(0.2, 0.5), 2, 2])
    top = placed_box((rng.uniform(0.9, 5), back_m + front_m, 0.03), 0, (back_m - front_m) / 2, -0.0302)
    parts = [(top, _flat_finish(stage, Surface.BENCH))]
    if rng.random() < 0.8 or not stage.library.panoramas:
        wall_m = back_m + rng.choice([0, 0, rng.uniform(0, 1.2)])
        parts.append((placed_box((20, 0.02, rng.uniform(1.6, 3)), 0, wall_m, -1), _flat_finish(stage, Surface.WALL)))
        parts.append((placed_box((20, 20, 0.1), 0, 0, -0.9), things.paint(rng, 2 * stage.pixel_m, blank=0.4)))
        if rng.random() < 0.35:
            piece = (
                stage.furniture()
                if stage.library.furniture and rng.random() < 0.5
                else furniture.shelves(rng, stage.pixel_m, 0)
            )
            foot_m = np.array([rng.normal(0, 0.5), wall_m + 0.05, -rng.uniform(0, 0.4)])
            parts += [(mesh.moved(_STILL, foot_m), material) for mesh, material in piece]
    _add(stage, parts, heading_rad, 0, 0, 0)
    return back_m


def _things(stage: Stage, low: int, high: int) -> list[Parts]:
    return [stage.thing(stage.rng.random() < stage.glass_share) for _ in range(stage.rng.integers(low, high))]


def workbench(stage: Stage) -> None:
    back_m = empty_bench(stage)
    items = _things(stage, 4, 14)
    if stage.glass_share and stage.rng.random() < 0.25:
        items.insert(0, labware.rack(stage.rng, stage.pixel_m))
    scatter(
        stage.rng, stage.world, items, (0.85 * stage.reach_m, min(0.7 * back_m, 0.33 * stage.distance_m)), tumble=0.08
    )


def crowd(stage: Stage) -> None:
    """Upright vessels that hide and touch each other, among groceries."""
    rng = stage.rng
    back_m = empty_bench(stage)
    items = [labware.rack(rng, stage.pixel_m)] if rng.random() < 0.25 else []
    for _ in range(rng.integers(5, 14)):
        draw = rng.random()
        if draw > stage.glass_share:
            items.append(stage.grocery() if rng.random() < 0.6 else stage.thing(False))
        elif rng.random() < 0.5:
            items.append(labware.vessel(rng, stage.pixel_m))
        else:
            parts = things.dressed_vessel(rng, outlines.vessel(rng), labware.clean_glass(rng), stage.pixel_m)
            items += [things.as_one(rng, parts) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
    reach_m = rng.uniform(0.5, 0.85) * stage.reach_m, min(0.7 * back_m, 0.25 * stage.distance_m)
    scatter(rng, stage.world, items, reach_m, tumble=0.04)


def cabinet(stage: Stage) -> None:
    """Things on the shelves of a blank cabinet, whose back is often glossy. The middle shelf is z = 0."""
    rng = stage.rng
    heading_rad = rng.normal(0, 0.25)
    pose = turn(0, 0, heading_rad)
    depth_m, board_m, gap_m = rng.uniform(0.2, 0.4), rng.uniform(0.012, 0.03), rng.uniform(0.26, 0.45)
    back = _flat_finish(stage, Surface.WALL)
    boards = back if rng.random() < 0.7 else _flat_finish(stage, Surface.WALL)
    shelf = boards._replace(surface=Surface.BENCH) if rng.random() < 0.7 else _flat_finish(stage, Surface.BENCH)
    half_m = max(0.2, stage.reach_m * rng.uniform(0.5, 1.2))
    posts_m = np.array([-half_m - 0.7, -half_m - 0.3, -half_m, half_m, half_m + 0.3, half_m + 0.7])
    levels_m = gap_m * np.arange(-2, 3)
    parts = [(placed_box((8, 0.02, 6), 0, depth_m / 2 + 0.01, -3), back)]
    for x_m in posts_m:
        post = placed_box((board_m, depth_m + 0.002, 4 * gap_m), x_m, 0, levels_m[0])
        parts.append((post, boards._replace(surface=Surface.OTHER)))
    for z_m in levels_m:
        parts.append((placed_box((2 * posts_m[-1], depth_m, board_m), 0, 0, z_m - board_m - 0.0002), shelf))
    bounced = rng.uniform(0.2, 0.8)
    for (left_m, right_m), z_m in product(pairwise(posts_m), levels_m[:-1]):
        mouth_m = pose @ [(left_m + right_m) / 2, -depth_m / 2, z_m + (gap_m - board_m) / 2]
        across_m, up_m = pose[:, 0] * (right_m - left_m) / 2, pose[:, 2] * gap_m / 2
        stage.world.recesses.append(recess(mouth_m, across_m, up_m, depth_m + 0.01, bounced))
    _add(stage, parts, heading_rad, 0, 0, 0)
    scatter(rng, stage.world, _things(stage, 2, 8), (0.7 * half_m, 0.15 * depth_m), tumble=0.03)


def bin_of_bottles(stage: Stage) -> None:
    rng = stage.rng
    empty_bench(stage)
    size_m, flare = rng.uniform([0.3, 0.24, 0.05], [0.5, 0.36, 0.17]), rng.choice([0, 0.15])
    finish = things.paint(rng, stage.pixel_m, blank=0.75)
    floor, *walls = labware.open_box(size_m, 0.005, flare)
    stage.world.add(floor, finish._replace(surface=Surface.BENCH))
    _add(stage, things.as_one(rng, [(mesh, finish) for mesh in walls]), 0, 0, 0, 0)
    across_m, along_m, mouth_m = np.diag(size_m * [(1 + flare) / 2, (1 + flare) / 2, 1])
    stage.world.recesses.append(recess(mouth_m, across_m, along_m, size_m[2], rng.uniform(0.05, 0.6)))
    glass = labware.clean_glass(rng)
    bottles = [
        things.dressed_vessel(rng, outlines.bottle(rng), glass, stage.pixel_m) for _ in range(rng.integers(1, 6))
    ]
    items = [things.as_one(rng, bottles[rng.integers(len(bottles))]) for _ in range(rng.integers(3, 12))]
    heap(rng, stage.world, items + _things(stage, 0, 3), size_m[:2] / 2 - 0.005, 0.005)


def sash(stage: Stage) -> None:
    """A framed pane before the things on a bench. Some frames are empty, so that a frame alone never means glass."""
    rng = stage.rng
    back_m = empty_bench(stage)
    items = [stage.thing(rng.random() < 0.25) for _ in range(rng.integers(1, 7))]
    scatter(rng, stage.world, items, (stage.reach_m, min(0.6 * back_m, 0.12 * stage.distance_m)), tumble=0.05)
    width_m, height_m = stage.reach_m * rng.uniform([0.7, 0.6], [1.9, 1.3])
    lean = turn(rng.choice([0, rng.normal(0, 0.2)]), 0, 0)
    parts = labware.window(rng, width_m, height_m, stage.pixel_m, glazed=rng.random() < 0.88)
    parts = [(mesh.moved(lean, np.zeros(3)), material) for mesh, material in parts]
    foot_m = rng.normal(0, 0.2) * stage.reach_m, -rng.uniform(0.15, 0.3) * stage.distance_m, rng.choice([0, 0, 0, 0.08])
    _add(stage, parts, rng.normal(0, 0.35), *foot_m)


def shop_front(stage: Stage) -> None:
    """Windows or doors in a wall, with a dim room behind them, in which the surroundings are reflected."""
    rng = stage.rng
    width_m, height_m = stage.reach_m * rng.uniform([0.9, 0.8], [2.6, 2.0])
    sill_m, floor_m = -height_m * rng.uniform(0.3, 0.6), -0.6 * height_m
    facade = _flat_finish(stage, Surface.WALL)._replace(roughness=2)
    window = labware.window(rng, width_m, height_m, stage.pixel_m)
    parts = [(mesh.moved(_STILL, np.array([0, 0, sill_m])), material) for mesh, material in window]
    parts += [(placed_box((8, 0.1, 8), side * (4 + width_m / 2), 0.06, -4), facade) for side in (-1, 1)]
    parts += [(placed_box((width_m, 0.1, 4), 0, 0.06, z_m), facade) for z_m in (sill_m - 4, sill_m + height_m + 0.02)]
    parts.append((placed_box((12, 3, 0.1), 0, -1.4, floor_m - 0.1), _flat_finish(stage, Surface.BENCH)))
    depth_m = rng.uniform(1.5, 3)
    inside = [
        (placed_box((12, 0.1, 8), 0, depth_m, -4), stage.photographed(things.paint(rng, stage.pixel_m), 3 * width_m))
    ]
    inside.append(
        (placed_box((12, depth_m, 0.1), 0, 0.12 + depth_m / 2, floor_m - 0.1), things.paint(rng, stage.pixel_m))
    )
    for _ in range(rng.integers(2, 6)):
        piece = stage.furniture() if stage.library.furniture else furniture.piece(rng, stage.pixel_m, 0)
        foot_m = np.array([rng.uniform(-0.6, 0.6) * width_m, rng.uniform(0.8, depth_m), floor_m])
        inside += [(mesh.moved(_STILL, foot_m), material) for mesh, material in piece]
    dim = log_uniform(rng, 0.12, 1)
    parts += [(mesh, finish._replace(dark=dim * finish.dark, bright=dim * finish.bright)) for mesh, finish in inside]
    _add(stage, parts, rng.normal(0, 0.5), 0, 0, 0)


def close_up(stage: Stage) -> None:
    """A few things that fill the view. Some of the glass is as dark as a wine bottle."""
    rng = stage.rng
    empty_bench(stage)
    items = []
    for parts in _things(stage, 2, 7):
        tint = rng.choice([1, 1, 1, rng.uniform(0.25, 0.9)])
        tinted = [
            (mesh, x._replace(dark=x.dark * tint, bright=x.bright * tint) if x.transparent else x) for mesh, x in parts
        ]
        items.append(tinted)
    scatter(rng, stage.world, items, (0.9 * stage.reach_m, 0.12), tumble=0.1)
