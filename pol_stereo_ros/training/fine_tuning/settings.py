"""What fine-tuning adds to a plain run's settings."""

from dataclasses import dataclass

from ...base.options import Options, option, parse_size
from ...settings import StereoSettings

# In place of `TrainSettings`' own, which suit a run from scratch.
TUNING_DEFAULTS = {"steps": 700, "learning_rate": 4e-4, "learn_norms": 0.0}
PUBLISHED_LEARNING_RATE = 5e-5


@dataclass(frozen=True)
class TuneSettings(Options):
    hold_out: float = option(0.2, "Share of your scenes that only judge the result", between=(0.05, 0.5))
    rendered_share: float = option(0.4, "Share of the steps on rendered scenes, so as not to forget", between=(0, 0.9))
    rendered: str = option("", "A folder of scenes to mix in; empty renders some into the run's folder")
    prior_steps: int = option(400, "Steps for the prior's head, but no more than --steps", between=(0, 10**6))
    witness_steps: int = option(
        700, "Steps for the polarization segmenter, but no more than --steps", between=(0, 10**6)
    )
    memory_gb: float = option(1.0, "Memory for scenes; the others are read again when needed", between=(0.0, 1000.0))
    working_size: str = option(StereoSettings.working_size, "The size at which your robot's network runs")
    prior_folder: str = option("", "A folder with the prior's pretrained weights; empty downloads them at first use")

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_size(self.working_size, "working_size")
