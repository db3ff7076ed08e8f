"""One scene in the making: what every layout draws on."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from . import groceries, household, labware, textures, things
from .library import Library, read_photo
from .rigs import PlacedRig
from .things import Parts
from .world import METAL, Material, WorldBuilder

_MOST_TEXTURES = 24


class Stage(NamedTuple):
    rng: Generator
    world: WorldBuilder
    rig: PlacedRig
    distance_m: float  # from the rig to the origin
    glass_share: float
    library: Library
    textures: list[np.ndarray]  # `Material.texture` counts in these

    @property
    def pixel_m(self) -> float:
        """What one pixel covers at the origin."""
        return self.distance_m / self.rig.focal_px

    @property
    def reach_m(self) -> float:
        """Half of the width that is in view at the origin."""
        return self.pixel_m * self.rig.size_px[0] / 2

    def _printed(self, material: Material, picture: np.ndarray, width_m: float) -> Material:
        if len(self.textures) >= _MOST_TEXTURES:
            return material
        self.textures.append(textures.with_levels(picture))
        return material._replace(
            texture=len(self.textures) - 1, dark=0.01, bright=0.9, texels_per_m=textures.SIZE / width_m
        )

    def photographed(self, material: Material, width_m: float) -> Material:
        """The material with a photograph on it, if the library has any."""
        if not self.library.photos:
            return material
        return self._printed(
            material, read_photo(self.library.photos[self.rng.integers(len(self.library.photos))]), width_m
        )

    def _finish(self, piece: household.Piece, glass: Material | None) -> Material:
        rng = self.rng
        if glass is not None and piece.picture is None:
            return glass
        if piece.see_through:
            return things.clear(rng)._replace(sheet=True, stress_rad=0.0)
        material = things.opaque(rng, self.pixel_m)._replace(transparent=glass is not None)
        if piece.picture is not None:
            return self._printed(
                things.paint(rng, self.pixel_m)._replace(transparent=glass is not None), piece.picture, piece.picture_m
            )
        if piece.albedo is None:
            return self.photographed(material, rng.uniform(0.1, 0.3)) if rng.random() < 0.3 else material
        albedo = float(np.clip(piece.albedo, 0.02, 0.9))
        plain = things.satin(rng, things.paint(rng, self.pixel_m))._replace(dark=albedo, bright=albedo, ripple=0.0)
        return material if rng.random() < 0.3 else plain

    def _model(self, entries: list[household.Entry], transparent: bool = False, longest_m: float = np.inf) -> Parts:
        entry = entries[self.rng.integers(len(entries))]
        pieces, scale = household.pieces(entry), min(1, longest_m / entry.longest_m)
        whole = transparent and not any(piece.see_through for piece in pieces)
        glass = things.clear(self.rng)._replace(sheet=self.rng.random() < 0.4) if whole else None
        meshes = [piece.mesh._replace(corners=scale * piece.mesh.corners) for piece in pieces]
        return things.as_one(
            self.rng, [(x, self._finish(piece, glass)) for x, piece in zip(meshes, pieces, strict=True)]
        )

    def furniture(self) -> Parts:
        return self._model(self.library.furniture)

    def grocery(self) -> Parts:
        """A can or a carton, standing on z = 0."""
        rng = self.rng
        finish = things.satin(rng, things.paint(rng, self.pixel_m))._replace(ripple=0.0)
        printed = self._printed(finish, groceries.package_print(rng), rng.uniform(0.12, 0.25))
        if rng.random() < 0.35:
            return things.as_one(rng, [(groceries.carton(rng), printed)])
        wall, lid = groceries.can(rng)
        tin = Material(kind=METAL, dark=0.7, bright=0.7, roughness=1)
        printed = printed._replace(kind=rng.choice([printed.kind, METAL], p=[0.75, 0.25]))
        return things.as_one(rng, [(wall, printed), (lid, tin if rng.random() < 0.6 else printed)])

    def thing(self, transparent: bool) -> Parts:
        """An object of tabletop size, standing on z = 0."""
        draw = self.rng.random()
        if transparent and draw < 0.4:
            return labware.vessel(self.rng, self.pixel_m)
        if not transparent and draw > 0.85:
            return self.grocery()
        models = self.library.glassware if transparent else self.library.things
        if models and draw < (0.5 if transparent else 0.6):
            return self._model(models, transparent, self.rng.uniform(0.14, 0.24))
        return things.thing(self.rng, transparent, self.pixel_m)
