"""Kinds of glass that the bundled weights were not trained on, to try teaching with."""

from .world import GLASS, World

# Fields of `Material`, each far outside the range that `things.clear` draws from.
FINISHES: dict[str, dict[str, float]] = {
    "frosted": {"haze": 0.3},
    "hammered": {"ripple": 0.45, "ripples_per_m": 1200.0},
    "coated": {"dark": 0.88, "bright": 0.88, "refractive_index": 1.02},  # a faint tint, and next to no reflection
    "smoked": {"dark": 0.45, "bright": 0.45, "refractive_index": 1.12},  # and coated against reflections
}


def refinished(world: World, finish: str) -> World:
    """The world with all of its glass in this finish; as it is for an empty one."""
    materials = world.materials.copy()
    for name, value in (FINISHES[finish] if finish else {}).items():
        materials[name][materials["kind"] == GLASS] = value
    return world._replace(materials=materials)
