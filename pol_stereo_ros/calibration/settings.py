"""How a running rig is checked."""

from dataclasses import dataclass

from ..base.options import Options, option


@dataclass(frozen=True)
class CheckSettings(Options):
    check_rig: bool = option(
        True, "Check the frames and the alignment, and give no depth where it would be wrong", live=True
    )
    self_rectify: bool = option(
        True, "Correct a camera that has been knocked; without this, such a rig gives no depth", live=True
    )
