"""What a frame's numbers mean. No driver says so, so these are the user's settings."""

from dataclasses import dataclass, fields

from ..base.errors import InputError
from ..base.options import Options, option

_SORTED_ANGLES = ["0", "135", "45", "90"]


@dataclass(frozen=True)
class SensorSettings(Options):
    sensor: str = option(
        "mono",
        "mono: IMX250MZR mosaic; color: IMX250MYR mosaic; angles: four angle images, or Stokes planes; "
        "plain: ordinary camera; crossed: behind a level polarizer on the left and an upright one on the right",
        choices=("mono", "color", "angles", "plain", "crossed"),
    )
    bit_depth: int = option(16, "Bits in use in a 16-bit frame, from the lowest: 12 if white is 4095", between=(8, 16))
    black_level: float = option(0.0, "The value of black, as a share of full scale", between=(0.0, 0.5))
    gamma: float = option(1.0, "The exponent that the camera applied, such as 0.45; 1 is linear", between=(0.2, 4.0))
    angle_layout: str = option(
        "90,45,135,0", "Polarizer angles in degrees of the sensor's top-left 2x2 cell, row by row"
    )
    angle_order: str = option(
        "0,45,90,135", "With sensor 'angles': the angles in degrees of the four channels, pages or tiles"
    )
    clockwise: bool = option(False, "The camera's angles run clockwise in the displayed image")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.cell_deg()
        self.channel_deg()

    @property
    def is_mosaic(self) -> bool:
        return self.sensor in ("mono", "color")

    @property
    def measures_polarization(self) -> bool:
        return self.sensor not in ("plain", "crossed")

    def sensor_settings(self) -> "SensorSettings":
        """These settings alone, out of any larger set."""
        return SensorSettings(**{declared.name: getattr(self, declared.name) for declared in fields(SensorSettings)})

    def channel_deg(self) -> list[int]:
        """The angles of four angle images, in the order in which they come."""
        names = [name.strip() for name in self.angle_order.split(",")]
        if sorted(names) != _SORTED_ANGLES:
            raise InputError(f"angle_order must list 0, 45, 90 and 135, in any order, not '{self.angle_order}'")
        return [int(name) for name in names]

    def cell_deg(self, offset_px: tuple[int, int] = (0, 0)) -> list[int]:
        """The four angles of a frame's top-left cell, when the frame starts at `offset_px` (x, y) on the sensor."""
        names = [name.strip() for name in self.angle_layout.split(",")]
        if sorted(names) != _SORTED_ANGLES or abs(int(names[0]) - int(names[3])) != 90:
            raise InputError(
                f"angle_layout must list 0, 45, 90 and 135 with crossed angles on the diagonals, "
                f"such as 90,45,135,0, not '{self.angle_layout}'"
            )
        return [
            int(names[2 * ((row + offset_px[1]) % 2) + (column + offset_px[0]) % 2])
            for row in (0, 1)
            for column in (0, 1)
        ]
