"""The environment that lets 5 MB frames through. The launch file imports this, so it stays light."""

import os
from pathlib import Path

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # up to Jazzy, and from Kilted


def node_environment(profile: Path) -> dict[str, str]:
    """The variables to add; whatever the user has set stands."""
    # glibc would return every frame's memory to the kernel, and fault it in again for the next one.
    wanted = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(512 << 20)}
    # With a heap for each thread, each grows to its own worst moment, and together they creep up for many minutes.
    wanted["MALLOC_ARENA_MAX"] = "1"
    if not any(name in os.environ for name in _PROFILE_VARIABLES):
        wanted |= dict.fromkeys(_PROFILE_VARIABLES, str(profile))
    return {name: value for name, value in wanted.items() if name not in os.environ}
