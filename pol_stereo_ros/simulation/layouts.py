"""What stands or floats in front of a rig: a bench, a room, or a jumble."""

import numpy as np

from ..geometry.surfaces import Surface
from . import furniture, things
from .placing import scatter
from .shapes import box, lathe, turn
from .stage import Stage
from .textures import log_uniform
from .world import WorldBuilder


def bench(stage: Stage) -> None:
    rng, world, _, distance_m, glass_share = stage[:5]
    pixel_m = stage.pixel_m
    reach_m = stage.reach_m
    heading, depth_m = turn(0, 0, rng.normal(0, 0.4)), rng.uniform(0.25, 1.0)
    table = box((rng.uniform(0.8, 4), 2 * depth_m, 0.03)).moved(heading, np.array([0, 0, -0.0312]))
    top = things.paint(rng, pixel_m, blank=0.25)._replace(surface=Surface.BENCH)
    world.add(table, top._replace(dark=top.dark + (top.bright - top.dark) * rng.choice([0, rng.uniform(0.2, 0.7)])))
    for layer in range(rng.choice([0, 0, 1, 3])):  # mats, paper and glossy covers
        mat = box((rng.uniform(0.08, 0.3), rng.uniform(0.08, 0.3), 0.0004 + 0.0002 * layer))
        place_m = np.r_[rng.uniform(-reach_m, reach_m, 2).clip(-depth_m / 2, depth_m / 2), -0.0012]
        world.add(
            mat.moved(turn(0, 0, rng.uniform(0, 3)), place_m),
            things.paint(rng, pixel_m, blank=0.3)._replace(surface=Surface.BENCH),
        )
    world.add(
        box((60, 60, 0.1)).moved(heading, np.array([0, 0, -rng.uniform(0.2, 0.9)])), things.paint(rng, 2 * pixel_m)
    )
    wall_m = depth_m + rng.choice([0, rng.uniform(0, 1.5)])
    wall = box((30, 0.02, rng.uniform(1.5, 3))).moved(heading, heading @ [0, wall_m, -1])
    finish = things.paint(rng, 1.5 * pixel_m, blank=0.45)
    world.add(wall, finish._replace(roughness=rng.choice([1, 2, 2]), surface=Surface.WALL))
    items = [stage.thing(rng.random() < glass_share) for _ in range(int(rng.uniform(3, 10) + 16 * reach_m))]
    scatter(rng, world, items, (reach_m, min(max(reach_m, 0.2), depth_m, 0.4 * distance_m)), tumble=0.15)


def room(stage: Stage) -> None:
    rng, world, _, distance_m, glass_share = stage[:5]
    pixel_m = stage.pixel_m
    reach_m, back_m = stage.reach_m, distance_m * rng.uniform(0.1, 0.6)
    built = WorldBuilder()
    built.add(
        box((40, 40, 0.1)).moved(np.eye(3), np.array([0, 0, -0.1002])),
        things.paint(rng, pixel_m, blank=0.3)._replace(surface=Surface.BENCH),
    )
    heading_rad = rng.normal(0, 0.5)
    for wall_rad in (heading_rad, heading_rad - np.sign(heading_rad) * np.pi / 2)[: 1 + (abs(heading_rad) > 0.35)]:
        pose = turn(0, 0, wall_rad)
        plaster = things.paint(rng, pixel_m, blank=0.7)._replace(roughness=2, surface=Surface.WALL)
        built.add(box((30, 0.02, 3)).moved(pose, pose @ [0, back_m + 0.2, 0]), plaster)
        for _ in range(rng.integers(5)):
            parts = furniture.shelves(rng, pixel_m, glass_share)
            place_m = [rng.uniform(-1.3, 1.3) * reach_m, back_m, rng.uniform(0, 0.6)]
            if rng.random() < 0.6:
                parts = [(box((rng.uniform(0.1, 0.8), 0.02, rng.uniform(0.1, 0.8))), things.paint(rng, pixel_m))]
                place_m[1] += rng.uniform(0.16, 0.18)
            for mesh, material in parts:
                built.add(mesh.moved(pose, pose @ place_m), material)
    pieces = [furniture.piece(rng, pixel_m, glass_share) for _ in range(rng.integers(6, 14))]
    pieces = [stage.furniture() for _ in range(3)] + pieces if stage.library.furniture else pieces
    scatter(rng, built, pieces, (1.2 * reach_m, 0.35 * distance_m), tumble=0.05)
    drop_m = np.array([0, 0, -rng.uniform(0.2, 0.8)])
    for mesh, material in zip(built.meshes, built.materials, strict=True):
        world.add(mesh.moved(np.eye(3), drop_m), material)
    world.shades += [(x, y, z + drop_m[2], 0.6 * radius) for x, y, z, radius in built.shades]


def _at_length(parts: things.Parts, length_m: float) -> things.Parts:
    scale = length_m / np.ptp(np.concatenate([mesh.corners for mesh, _ in parts]), (0, 1)).max()
    return [(mesh._replace(corners=scale * mesh.corners), material) for mesh, material in parts]


def jumble(stage: Stage) -> None:
    """Things afloat at every depth and slant, so that the matcher cannot learn the layout of a table."""
    rng, world, rig, distance_m, glass_share = stage[:5]
    far_m = distance_m * log_uniform(rng, 1.3, 6)
    slant = rig.world_from_cam @ turn(*rng.normal(0, 0.4, 2), rng.uniform(0, 6))
    backdrop = things.paint(rng, far_m / rig.focal_px, blank=0.3)._replace(roughness=2)
    world.add(box((80, 80, 0.01)).moved(slant, rig.point(0.5, 0.5, far_m)), backdrop)
    for _ in range(rng.integers(8, 30)):
        depth_m = 1 / rng.uniform(1 / far_m, 1.3 / distance_m)
        pixel_m, draw = depth_m / rig.focal_px, rng.random()
        if draw < 0.14 and stage.library.furniture:
            parts = _at_length(stage.furniture(), log_uniform(rng, 90, 400) * pixel_m)
        elif draw < 0.32:
            parts = stage.thing(rng.random() < glass_share)
        elif draw < 0.44:
            parts = furniture.plant(rng, pixel_m * rng.uniform(1, 2))
        elif draw < 0.58:
            rod = box(
                (log_uniform(rng, 3, 20) * pixel_m, log_uniform(rng, 3, 20) * pixel_m, rng.uniform(80, 300) * pixel_m)
            )
            parts = [(rod, things.paint(rng, pixel_m, blank=0.4))]
        else:
            radius_m, height_m = log_uniform(rng, 12, 110) * pixel_m, log_uniform(rng, 2, 90) * pixel_m
            profile_m = np.array([[0, 0], [radius_m, 0], [radius_m * rng.uniform(0.5, 1), height_m], [0, height_m]])
            slab = lathe(profile_m) if draw < 0.68 else box((2 * radius_m, radius_m * rng.uniform(0.5, 3), height_m))
            parts = [(slab, things.paint(rng, pixel_m, blank=0.25))]
        pose, place = (
            turn(*rng.normal(0, 1.5, 3)),
            rig.point(rng.uniform(-0.05, 1.05), rng.uniform(-0.05, 1.05), depth_m),
        )
        for mesh, material in parts:
            world.add(mesh.moved(pose, place), material)
