"""The stereo pipeline's settings. Each is a ROS parameter and a command-line flag of the same name."""

from dataclasses import dataclass

from .base.errors import InputError
from .base.options import option, parse_size
from .calibration.settings import CheckSettings
from .grasping.settings import GripperSettings
from .objects.settings import ObjectSettings
from .polarization.sensor import SensorSettings


@dataclass(frozen=True)
class MaskSettings(SensorSettings):
    """All that one camera's glass mask depends on."""

    polarization: bool = option(True, "Use polarization; without it the cameras are taken for ordinary ones")
    prior: bool = option(True, "Find glass with the pretrained prior; off is quicker, and misses much real glass")
    prior_folder: str = option(
        "", "A folder with facebook/dinov2-small's model.safetensors; empty downloads it at first use"
    )
    working_size: str = option("640x512", "Images are scaled down to fit this size in pixels, and never up")
    weights: str = option(
        "", "A weights file, or s2m2-s, -m, -l or -xl (non-commercial); empty for the bundled weights"
    )
    transparency_threshold: float = option(
        0.5, "Pixels above this probability are masked as glass", between=(0.0, 1.0), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_size(self.working_size, "working_size")

    @property
    def uses_polarization(self) -> bool:
        return self.polarization and self.measures_polarization

    @property
    def cue(self) -> str:
        """The polarization that the network is offered: "stokes", "crossed" or "none"."""
        if self.uses_polarization:
            return "stokes"
        return "crossed" if self.polarization and self.sensor == "crossed" else "none"


@dataclass(frozen=True)
class StereoSettings(ObjectSettings, GripperSettings, CheckSettings, MaskSettings):
    backend: str = option(
        "auto",
        "auto takes TensorRT on an NVIDIA GPU, else PyTorch on CUDA, else OpenVINO or ONNX Runtime on the CPU",
        choices=("auto", "tensorrt", "openvino", "onnxruntime", "torch"),
    )
    precision: str = option(
        "float16",
        "Of the learned features; on a CPU, float16 means bfloat16, or else an int8 prior",
        choices=("float16", "float32"),
    )
    matching_size: str = option(
        "640x512", "The network runs at no more than this size, and a larger working size refines its result"
    )
    min_depth_m: float = option(0.1, "The nearest depth that is reported", between=(0.01, 1000.0), live=True)
    max_depth_m: float = option(100.0, "The farthest depth that is reported", between=(0.01, 1000.0), live=True)
    min_confidence: float = option(0.5, "Pixels below this confidence get no depth", between=(0.0, 1.0), live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_size(self.matching_size, "matching_size")
        if self.min_depth_m >= self.max_depth_m:
            raise InputError(f"min_depth_m ({self.min_depth_m}) must be below max_depth_m ({self.max_depth_m})")
