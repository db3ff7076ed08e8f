"""`pol-stereo eval`."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..base.errors import InputError
from ..evaluation.depth import figures
from ..evaluation.meshes import compare_meshes
from ..evaluation.objects import compare_objects, object_figures
from ..evaluation.scene_scorer import SceneScorer
from ..io.files import write_image
from ..io.meshes import read_mesh
from ..io.outputs import own_outputs
from ..io.scenes import Scene
from ..reconstruction.layouts import read_viewpoints
from ..settings import StereoSettings
from ..training.scene_checks import checked_scenes
from .flags import add_flags, from_flags

_FIGURES_NAME = "figures.json"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("scenes", type=Path, help="a folder of scenes, or with --truth a mesh")
    parser.add_argument("--truth", type=Path, help="the true mesh, in the same frame and unit")
    parser.add_argument("--seen-in", type=Path, help="the mesh's views: score only the surface that they show")
    parser.add_argument("--out", type=Path, help="a folder for figures.json and a picture of each scene")
    add_flags(parser, StereoSettings)
    parser.set_defaults(check_rig=False)  # so that every scene is scored, with the calibration that its truth is for


def _mesh_figures(arguments: Namespace) -> dict[str, Any]:
    meshes = read_mesh(arguments.scenes), read_mesh(arguments.truth)
    views = read_viewpoints(arguments.seen_in) if arguments.seen_in else []
    return {name: float(f"{value:.4g}") for name, value in compare_meshes(*meshes, views).items()}


def _scene_figures(arguments: Namespace, scenes: list[Scene]) -> dict[str, Any]:
    scorer, errors, objects = SceneScorer(from_flags(arguments, StereoSettings)), [], []
    for scene in tqdm(scenes, "eval", unit="scene", disable=None):
        scored = scorer(scene)
        errors.append(scored.errors)
        if scored.result is not None and scene.has_meshes:
            objects.append(compare_objects(scored.result.objects, scene.folder))
        if arguments.out:
            write_image(arguments.out / _sheet_name(scene), scored.sheet())
    return figures(errors) | object_figures(objects)


def _sheet_name(scene: Scene) -> str:
    return f"{scene.folder.name}.png"


def run(arguments: Namespace) -> None:
    if not arguments.truth and (arguments.seen_in or arguments.scenes.is_file()):
        raise InputError("to score a mesh, give the true one with --truth")
    sensor = from_flags(arguments, StereoSettings).sensor_settings()
    scenes = [] if arguments.truth else checked_scenes([arguments.scenes], sensor)
    names = [_FIGURES_NAME, *map(_sheet_name, scenes)]
    with own_outputs(arguments.out, "eval", names) if arguments.out else nullcontext():
        found = _mesh_figures(arguments) if arguments.truth else _scene_figures(arguments, scenes)
        report = json.dumps(found, indent=1)
        if arguments.out:
            (arguments.out / _FIGURES_NAME).write_text(report + "\n")
    print(report)
