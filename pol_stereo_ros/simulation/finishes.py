"""Kinds of glass that look unlike clear glass."""

import numpy as np

from .world import GLASS, World

# Fields of `Material`, each far outside the range that `things.clear` draws from.
FINISHES: dict[str, dict[str, float]] = {
    "frosted": {"haze": 0.3},
    "hammered": {"ripple": 0.45, "ripples_per_m": 1200.0},
    "coated": {"dark": 0.88, "bright": 0.88, "refractive_index": 1.02},  # a faint tint, and next to no reflection
    "smoked": {"dark": 0.45, "bright": 0.45, "refractive_index": 1.12},  # and coated against reflections
}
MIXED = "mixed"  # half of the objects stay clear, and the others share the finishes


def refinished(world: World, finish: str) -> World:
    """The world with its glass in this finish; as it is for an empty one."""
    materials = world.materials.copy()
    finishes = np.full(len(materials), finish)
    if finish == MIXED:
        choices = np.array([*FINISHES, *[""] * len(FINISHES)])
        finishes = choices[materials["thing"] % len(choices)]  # an object's number is random
    for name, fields in FINISHES.items():
        for field, value in fields.items():
            materials[field][(materials["kind"] == GLASS) & (finishes == name)] = value
    return world._replace(materials=materials)
