"""A scene as flat arrays, in metres, with z up."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..geometry.surfaces import Surface
from . import bvh
from .recesses import RECESS_COLUMNS
from .shapes import Mesh

PAINT, METAL, GLASS, SCREEN = range(4)


class Material(NamedTuple):
    kind: int = PAINT
    texture: int = 0
    dark: float = 0.5  # albedo (for glass, transmission) where the texture is 0
    bright: float = 0.5  # and where it is 1
    texels_per_m: float = 500.0
    refractive_index: float = 1.5
    coat: float = 0.0  # share of the Fresnel reflection that stays specular
    roughness: float = 0.0  # 0 mirrors the scene; up to 2 blurs the sky
    haze: float = 0.0  # share of light that a glass surface scatters
    absorption_per_m: float = 0.0
    stress_rad: float = 0.0  # birefringent retardance; for a screen, its angle of polarization
    ripple: float = 0.0  # slope of the surface's waviness
    ripples_per_m: float = 100.0
    transparent: bool = False  # the mask's truth; also set on a bottle's label and cap
    sheet: bool = False  # glass that is modelled as one surface, which stands for both faces of a thin sheet
    thing: int = 0  # shared by the parts of one object; 0 for what is no object
    surface: int = Surface.OTHER.value


_MATERIAL = np.dtype(list(Material.__annotations__.items()), align=True)


class Projector(NamedTuple):
    is_on: bool
    eye_m: np.ndarray  # [3]
    texel_from_world: np.ndarray  # [9]: the rows of the matrix that takes a direction to homogeneous texels
    picture: np.ndarray  # [1, 1, size, size] float32, which repeats


class World(NamedTuple):
    bvh: bvh.Bvh
    normals: np.ndarray  # [T, 9]
    uv_m: np.ndarray  # [T, 6]
    material_of: np.ndarray  # [T]
    materials: np.ndarray  # [M] records of Material
    textures: np.ndarray  # [N, levels, size, size]
    sky: np.ndarray  # [3 blur levels, 2 hemispheres, size, size]
    sun: np.ndarray  # [4]: direction and strength
    shades: np.ndarray  # [S, 4]: centre and radius of spheres that dim the sky's light
    recesses: np.ndarray  # [R, RECESS_COLUMNS]
    max_bounces: int  # light that is trapped for longer is lost
    soft_rays: int = 0  # from each point, for soft shadows and blurred reflections; 0 takes `shades` and `recesses`
    projector: Projector = Projector(False, np.zeros(3), np.zeros(9), np.zeros((1, 1, 1, 1), np.float32))


@dataclass
class WorldBuilder:
    meshes: list[Mesh] = field(default_factory=list)
    materials: list[Material] = field(default_factory=list)
    shades: list[tuple[float, ...]] = field(default_factory=list)
    recesses: list[np.ndarray] = field(default_factory=list)

    def add(self, mesh: Mesh, material: Material) -> None:
        self.meshes.append(mesh)
        self.materials.append(material)

    def build(self, textures: np.ndarray, sky: np.ndarray, sun: np.ndarray, max_bounces: int = 16) -> World:
        corners, normals, uv_m = (np.concatenate(part) for part in zip(*self.meshes, strict=True))
        material_of = np.repeat(np.arange(len(self.meshes)), [len(mesh.corners) for mesh in self.meshes])
        tree, order = bvh.build(corners)
        return World(
            tree,
            normals[order].reshape(-1, 9),
            uv_m[order].reshape(-1, 6),
            material_of[order],
            np.array([tuple(material) for material in self.materials], _MATERIAL),
            textures,
            sky,
            sun,
            np.array(self.shades, float).reshape(-1, 4),
            np.array(self.recesses, float).reshape(-1, RECESS_COLUMNS),
            max_bounces,
        )
