"""The light that falls on a point: from the sky, from the sun, from a projector, and from the things around it."""

import math

import numpy as np

from .bvh import face_normal, intersect
from .recesses import light_share
from .sampling import bilinear, sky_light
from .vector import Vec, along, compiled, cross, dot, load, scaled, unit
from .world import GLASS, World

_GOLDEN_RAD = math.pi * (3 - math.sqrt(5))
_OFF_AXIS = (0.2673, 0.5345, 0.8018)  # no surface of a layout faces this way
_THROUGH_GLASS = 0.93  # of the light, at each surface
_MOST_SURFACES = 9
_PAST_M = 1e-5
_BOUNCED = 0.55  # of what a thing would return under the open sky, since others shade it in turn
_LOBE_PER_ROUGHNESS = 0.2  # the sine of a blurred reflection's half angle
_FAINTEST_TRACED = 0.01
_SHEEN_GAIN = 6.0  # a faint reflection of a lamp outshines the paint beneath it, so it needs more rays than its share


@compiled
def _openness(world: World, point: Vec, normal: Vec) -> float:
    share = 1.0
    for i in range(len(world.recesses)):
        share *= light_share(world.recesses[i], point, normal)
    return share


@compiled
def _estimated_share(world: World, point: Vec, normal: Vec) -> float:
    """Of the sky's light, with a sphere in the place of each thing."""
    share, shades = _openness(world, point, normal), world.shades
    for i in range(len(shades)):
        to = shades[i, 0] - point[0], shades[i, 1] - point[1], shades[i, 2] - point[2]
        squared = dot(to, to) + 1e-9
        share *= 1 - max(dot(to, normal), 0) / math.sqrt(squared) * min(shades[i, 3] ** 2 / squared, 0.7)
    return share


@compiled
def _scrambled(point: Vec) -> float:
    """A number in [0, 1) that differs from point to point, so that the two views share no pattern of noise."""
    return (43758.5 * math.sin(dot(point, (1298.9, 7823.3, 3771.9)))) % 1


@compiled
def _first_opaque(world: World, point: Vec, ray: Vec, stack: np.ndarray) -> tuple[int, float]:
    """The triangle at which a ray ends if no glass bends it (-1 for none), and the share of light that gets back."""
    hit, kept = -1, 1.0
    for _surface in range(_MOST_SURFACES):
        hit, distance_m, _, _ = intersect(world.bvh, point, ray, stack)
        if hit < 0 or world.materials[world.material_of[hit]].kind != GLASS:
            break
        point, kept = along(point, ray, distance_m + _PAST_M), kept * _THROUGH_GLASS
    return hit, kept


@compiled
def _gathered(
    world: World, point: Vec, normal: Vec, axis: Vec, lobe: float, blur: int, share: float, stack: np.ndarray
) -> float:
    """The mean light within the angle asin(`lobe`) of `axis`, by the `share` of the world's rays.

    The rays only find what hides the blurred sky, so a point under the open sky has no noise.
    """
    count, phase = math.ceil(world.soft_rays * min(share, 1.0)), _scrambled(point)
    across = unit(cross(axis, _OFF_AXIS))
    up = cross(axis, across)
    whole, unhidden, bounced = 1e-9, 1e-9, 0.0
    for i in range(count):
        radius, angle_rad = lobe * math.sqrt((i + phase) / count), _GOLDEN_RAD * i + 1000 * phase
        aside = along(scaled(across, math.cos(angle_rad)), up, math.sin(angle_rad))
        ray = along(scaled(axis, math.sqrt(1 - radius * radius)), aside, radius)
        sky = sky_light(world.sky, ray, 1)
        whole += sky
        hit, kept = _first_opaque(world, point, ray, stack) if dot(ray, normal) > 0 else (-1, 1.0)
        if hit < 0:
            unhidden += kept * sky
            continue
        material, face = world.materials[world.material_of[hit]], unit(face_normal(world.bvh, hit))
        facing = scaled(face, -math.copysign(1.0, dot(face, ray)))
        bounced += kept * (material.dark + material.bright) / 2 * sky_light(world.sky, facing, 2)
    return sky_light(world.sky, axis, blur) * unhidden / whole + _BOUNCED * bounced / count


@compiled
def _sunlight(world: World, point: Vec, normal: Vec, stack: np.ndarray) -> float:
    sun = load(world.sun, 0)
    direct = world.sun[3] * dot(sun, normal)
    if direct <= 0:
        return 0.0
    blocker = intersect(world.bvh, point, sun, stack)[0]
    if blocker < 0:
        return direct
    if world.materials[world.material_of[blocker]].kind == GLASS:
        return direct * abs(dot(unit(face_normal(world.bvh, blocker)), sun)) ** 0.3
    return 0.0


@compiled
def _projected_light(world: World, point: Vec, normal: Vec, stack: np.ndarray) -> float:
    """Glass lets it pass unbent, so the dots land on what is behind."""
    projector = world.projector
    if not projector.is_on:
        return 0.0
    beam_m = along(point, load(projector.eye_m, 0), -1.0)
    back = scaled(unit(beam_m), -1.0)
    depth_m = dot(load(projector.texel_from_world, 6), beam_m)
    if depth_m <= 0 or dot(back, normal) <= 0:
        return 0.0
    blocker, distance_m, _, _ = intersect(world.bvh, point, back, stack)
    if blocker >= 0 and distance_m**2 < dot(beam_m, beam_m):
        material = world.materials[world.material_of[blocker]]
        if material.kind != GLASS:
            return 0.0
    x = dot(load(projector.texel_from_world, 0), beam_m) / depth_m
    y = dot(load(projector.texel_from_world, 3), beam_m) / depth_m
    return dot(back, normal) * bilinear(projector.picture, 0, 0, x, y)


@compiled
def irradiance(world: World, point: Vec, normal: Vec, weight: float, stack: np.ndarray) -> float:
    """What a white matte surface shows. `weight` is its share in the pixel."""
    if world.soft_rays and weight > _FAINTEST_TRACED:
        light = _gathered(world, point, normal, normal, 1.0, 2, weight, stack)
    else:
        light = sky_light(world.sky, normal, 2) * _estimated_share(world, point, normal)
    return light + _sunlight(world, point, normal, stack) + _projected_light(world, point, normal, stack)


@compiled
def sheen(
    world: World, point: Vec, normal: Vec, mirrored: Vec, roughness: float, weight: float, stack: np.ndarray
) -> float:
    """What a rough surface reflects from about the direction `mirrored`. `weight` is its share in the pixel."""
    blur = math.ceil(roughness)
    if world.soft_rays and weight > _FAINTEST_TRACED:
        lobe = _LOBE_PER_ROUGHNESS * roughness
        return _gathered(world, point, normal, mirrored, lobe, blur, _SHEEN_GAIN * weight, stack)
    return sky_light(world.sky, mirrored, blur) * _openness(world, point, normal)
