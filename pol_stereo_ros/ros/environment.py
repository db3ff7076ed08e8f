"""The environment that lets 5 MB frames through. The launch file imports this, so it stays light."""

import os
from importlib.metadata import distributions
from pathlib import Path

_OLD_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_NEW_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"
_KILTED_RCLPY = 9  # its major version


def _profile_variable() -> str:
    """Up to Jazzy only the old name is read, and from Kilted every process warns of it."""
    majors = (int(found.version.partition(".")[0]) for found in distributions(name="rclpy"))
    return _NEW_VARIABLE if next(majors, 0) >= _KILTED_RCLPY else _OLD_VARIABLE


def node_environment(profile: Path) -> dict[str, str]:
    """The variables to add; whatever the user has set stands."""
    # glibc would return every frame's memory to the kernel, and fault it in again for the next one.
    wanted = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(512 << 20)}
    # With a heap for each thread, each grows to its own worst moment, and together they creep up for many minutes.
    wanted["MALLOC_ARENA_MAX"] = "1"
    if _OLD_VARIABLE not in os.environ and _NEW_VARIABLE not in os.environ:
        wanted[_profile_variable()] = str(profile)
    return {name: value for name, value in wanted.items() if name not in os.environ}
