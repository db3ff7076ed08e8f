"""The choices that shape a network. A checkpoint stores them beside its weights."""

from dataclasses import dataclass

from ..options import Options, option


@dataclass(frozen=True)
class NetworkConfig(Options):
    matcher: str = option("compact", "The matcher's architecture", choices=("compact",))
    inject_input: bool = option(True, "Injection A: polarization and glass at the encoder's input")
    inject_fusion: bool = option(True, "Injection B: the segmenter's features as a third stream in the gated fusion")
    inject_correlation: bool = option(True, "Injection C: polarization weights the correlation volume before Sinkhorn")
    refinements: int = option(2, "Iterations of the local refiner", between=(1, 8))
