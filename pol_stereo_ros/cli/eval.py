"""`pol-stereo eval`."""

import functools
import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ..io.files import write_image
from ..pipeline import StereoPipeline
from ..settings import StereoSettings
from ..training.evaluation import compare, comparison_sheet, figures, sgbm_depth_m
from ..training.scenes import find_scenes
from .flags import add_flags, from_flags


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("scenes", type=Path, help="a folder of scenes")
    parser.add_argument("--out", type=Path, help="a folder for figures.json and a picture of each scene")
    add_flags(parser, StereoSettings)


def run(arguments: Namespace) -> None:
    settings, scenes = from_flags(arguments, StereoSettings), find_scenes(arguments.scenes)
    pipeline = functools.cache(lambda sensor: StereoPipeline(replace(settings, sensor=sensor)))
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    errors = []
    for scene in tqdm(scenes, "eval", unit="scene", disable=None):
        chosen = pipeline(settings.sensor if scene.polarized else "plain")
        frontend, views = chosen.rectify(*scene.frames(), scene.cameras())
        result = chosen.match(frontend, views)
        truth = scene.truth(result.rig.left.size_px)
        errors.append(compare(result, *truth))
        if arguments.out:
            picture = comparison_sheet(result, sgbm_depth_m(views, result.rig), *truth)
            write_image(arguments.out / f"{scene.folder.name}.png", picture)
    report = json.dumps(figures(errors), indent=1)
    if arguments.out:
        (arguments.out / "figures.json").write_text(report + "\n")
    print(report)
