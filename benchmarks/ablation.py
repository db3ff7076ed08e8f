"""Trains the unguided network from scratch with each set of injections, and scores each. Run it again to resume."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import torch

from pol_stereo_ros.evaluation.depth import compare, figures
from pol_stereo_ros.io.scenes import find_scenes
from pol_stereo_ros.network.config import NetworkConfig
from pol_stereo_ros.network.model import PolS2M2
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.settings import StereoSettings
from pol_stereo_ros.training.loop import TrainSettings, train

VARIANTS = {
    "no_polarization": NetworkConfig(see_polarization=False),
    "A+B+C": NetworkConfig(),
    "A": NetworkConfig(inject_fusion=False, inject_correlation=False),
    "A+B": NetworkConfig(inject_correlation=False),
    "C": NetworkConfig(inject_input=False, inject_fusion=False),
}
REPORTED = ("glass_median_mm", "glass_within_20mm", "glass_within_2px", "glass_seen_through", "mask_iou", "false_glass")


def score(model: PolS2M2, folder: Path) -> dict[str, float]:
    # Every pixel keeps its depth, so that a timid model does not look different from a wrong one.
    pipeline, errors = StereoPipeline(StereoSettings(backend="torch", min_confidence=0.0, check_rig=False), model), []
    for scene in find_scenes(folder):
        result = pipeline(*scene.frames(), scene.cameras())
        errors.append(compare(result, *scene.truth(result.rig.left.size_px)))
    return {name: value for name, value in figures(errors).items() if name in REPORTED}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, help="training scenes")
    parser.add_argument("tests", type=Path, nargs="+", help="folders of scenes to score on")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--segmenter-steps", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=500, help="of the whole network, afterwards")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    scenes, whole = find_scenes(arguments.scenes), TrainSettings(steps=arguments.steps, plain_share=0.0)
    first = replace(whole, steps=arguments.segmenter_steps, segmenter_only=True, batch=4, learning_rate=3e-3)
    for name, config in VARIANTS.items():
        torch.manual_seed(0)
        # The segmenter's own stage does not depend on the injections, so variants share it.
        start = PolS2M2(NetworkConfig(see_polarization=config.see_polarization, guided=False))
        train(start, scenes, arguments.out / f"segmenter_{config.see_polarization}", first)
        model = PolS2M2(replace(config, guided=False))
        model.segmenter.load_state_dict(start.segmenter.state_dict())
        train(model, scenes, arguments.out / name, whole)
        print(json.dumps({name: {folder.name: score(model, folder) for folder in arguments.tests}}), flush=True)


if __name__ == "__main__":
    main()
