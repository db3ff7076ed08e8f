"""Whitted ray tracing with polarization. No path through glass is sampled, so there is no noise to learn as glass."""

import math

import numpy as np

from .bvh import STACK_SIZE, face_normal, intersect
from .lighting import irradiance, sheen
from .optics import Mueller, filtered, fresnel, retarded, turned
from .sampling import bilinear, sky_light
from .vector import Vec, allocating, along, compiled, cross, dot, load, scaled, unit
from .world import GLASS, METAL, SCREEN, World

_MIN_WEIGHT = 0.025  # fainter rays see the sky and not the scene
_LIFT_M = 1e-5


@compiled
def _surface(world: World, hit: int, u: float, v: float, point: Vec, footprint_m: float) -> tuple[Vec, float]:
    """The outward shading normal and the albedo, with the texture blurred to the ray's footprint."""
    material = world.materials[world.material_of[hit]]
    n, uv, w = world.normals[hit], world.uv_m[hit], 1 - u - v
    normal = along(along(scaled(load(n, 0), w), load(n, 3), u), load(n, 6), v)
    if material.ripple > 0:
        x, y, z = scaled(point, material.ripples_per_m)
        wave = math.sin(x + 2 * math.sin(z)), math.sin(y + 2 * math.sin(0.7 * x)), math.sin(z + math.sin(y))
        normal = along(normal, wave, material.ripple)
    if material.dark == material.bright:
        return unit(normal), material.dark
    x = (uv[0] * w + uv[2] * u + uv[4] * v) * material.texels_per_m
    y = (uv[1] * w + uv[3] * u + uv[5] * v) * material.texels_per_m
    level = min(math.log2(max(footprint_m * material.texels_per_m, 1.0)), world.textures.shape[1] - 1.001)
    sharp = bilinear(world.textures, material.texture, int(level), x, y)
    soft = bilinear(world.textures, material.texture, int(level) + 1, x, y)
    value = sharp + (soft - sharp) * (level - int(level))
    return unit(normal), material.dark + (material.bright - material.dark) * value


@compiled
def _push(pending: np.ndarray, size: int, ray: tuple, path: Mueller, travelled_m: float, bounces: float) -> int:
    """Queue a ray, given as its origin, direction and reference axis."""
    for i, value in enumerate(ray + path[0] + path[1] + path[2] + (travelled_m, bounces)):
        pending[size, i] = value
    return size + 1


@compiled
def _radiance(
    world: World, eye: Vec, view: Vec, right: Vec, pixel_rad: float, pending: np.ndarray, stack: np.ndarray
) -> Vec:
    """The Stokes vector that reaches `eye` from direction `view`, with angle 0 along `right`."""
    stokes = 0.0, 0.0, 0.0
    identity: Mueller = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    size = _push(pending, 0, eye + view + right, identity, 0.0, 0.0)
    while size:
        size -= 1
        row = pending[size]
        origin, ray, axis = load(row, 0), load(row, 3), load(row, 6)
        path, travelled_m, bounces = (load(row, 9), load(row, 12), load(row, 15)), row[18], row[19]
        if bounces >= world.max_bounces:
            continue
        hit, distance_m, u, v = -1, 0.0, 0.0, 0.0
        if path[0][0] > _MIN_WEIGHT:
            hit, distance_m, u, v = intersect(world.bvh, origin, ray, stack)
        if hit < 0:
            stokes = along(stokes, path[0], sky_light(world.sky, ray, 0))
            continue
        material = world.materials[world.material_of[hit]]
        point, face = along(origin, ray, distance_m), unit(face_normal(world.bvh, hit))
        travelled_m += distance_m
        facing = dot(face, ray)
        normal, albedo = _surface(world, hit, u, v, point, travelled_m * pixel_rad / math.sqrt(abs(facing) + 0.01))
        if facing > 0:
            face, normal = scaled(face, -1.0), scaled(normal, -1.0)
        if dot(normal, ray) > -0.01:
            normal = face
        cos_in, above = -dot(normal, ray), along(point, face, _LIFT_M)
        if material.kind == SCREEN:
            path = turned(path, math.cos(material.stress_rad), math.sin(material.stress_rad))
            stokes = along(stokes, along(path[0], path[1], 0.95), albedo)
            continue

        across = unit(cross(ray, normal)) if cos_in < 1 - 1e-9 else axis
        path = turned(path, dot(axis, across), dot(cross(axis, ray), across))
        inside = material.kind == GLASS and facing > 0 and not material.sheet
        index = 1 / material.refractive_index if inside else material.refractive_index
        s, p, mixed, cos_out = fresnel(cos_in, index)
        if material.kind == METAL:
            s, p = albedo + (1 - albedo) * s, albedo + (1 - albedo) * p
            mixed = math.copysign(math.sqrt(s * p), mixed)
        elif material.kind == GLASS:
            stokes = along(stokes, path[0], material.haze * sky_light(world.sky, normal, 2))
            kept = (1 - material.haze) * (math.exp(-material.absorption_per_m * distance_m) if inside else 1.0)
            path = filtered(path, kept, kept, kept)
            if material.sheet:
                s, p, mixed = 2 * s / (1 + s), 2 * p / (1 + p), 2 * mixed / (1 + s)
            if cos_out > 0:
                through = filtered(path, albedo * (1 - s), albedo * (1 - p), albedo * math.sqrt((1 - s) * (1 - p)))
                if material.stress_rad > 0:
                    swirl = math.sin(40 * point[0] + 25 * point[2]) + math.sin(33 * point[1] - 45 * point[2])
                    through = retarded(through, swirl, material.stress_rad * (2 + swirl))
                bent = ray if material.sheet else unit(along(scaled(ray, 1 / index), normal, cos_in / index - cos_out))
                size = _push(
                    pending, size, along(point, face, -_LIFT_M) + bent + across, through, travelled_m, bounces + 1
                )
        else:
            s, p, mixed = s * material.coat, p * material.coat, mixed * material.coat
            diffuse = filtered(path, 1 - s, 1 - p, 0.0)[0]
            stokes = along(stokes, diffuse, albedo * irradiance(world, above, normal, diffuse[0], stack))

        mirrored, path = along(ray, normal, 2 * cos_in), filtered(path, s, p, mixed)
        if material.roughness > 0:
            light = sheen(world, above, normal, mirrored, material.roughness, path[0][0], stack)
            stokes = along(stokes, path[0], light)
        elif s > 0:
            size = _push(pending, size, above + mirrored + across, path, travelled_m, bounces + 1)
    return stokes


@allocating
def trace_stokes(world: World, eye: Vec, right: Vec, rays: np.ndarray, pixel_rad: float) -> np.ndarray:
    """Stokes vectors [N, 3] along `rays` [N, 3]; angles run counter-clockwise from `right` as displayed."""
    stokes, stack = np.empty((len(rays), 3), np.float32), np.empty(STACK_SIZE, np.int32)
    pending = np.empty((world.max_bounces + 2, 20))
    for i in range(len(rays)):
        view = unit(load(rays[i], 0))
        axis = unit(along(right, view, -dot(right, view)))
        stokes[i, 0], stokes[i, 1], stokes[i, 2] = _radiance(world, eye, view, axis, pixel_rad, pending, stack)
    return stokes


@allocating
def trace_truth(world: World, eye: Vec, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first surface along `rays` [N, 3]: its distance in ray lengths (NaN for none), and its material (-1)."""
    depth, material = np.full(len(rays), np.nan, np.float32), np.full(len(rays), -1)
    stack = np.empty(STACK_SIZE, np.int32)
    for i in range(len(rays)):
        hit, distance, _, _ = intersect(world.bvh, eye, load(rays[i], 0), stack)
        if hit >= 0:
            depth[i], material[i] = distance, world.material_of[hit]
    return depth, material
