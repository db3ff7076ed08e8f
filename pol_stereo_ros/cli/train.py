"""`pol-stereo train`."""

import logging
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import nullcontext
from dataclasses import fields, replace
from os import environ
from pathlib import Path
from typing import Any

import torch

from ..base.errors import InputError
from ..io.outputs import own_outputs
from ..io.weights import load_model, with_guidance
from ..network.config import PUBLISHED_SIZES, NetworkConfig
from ..network.model import PolS2M2
from ..training.checkpoints import STATE_NAME, WEIGHTS_NAME, adopt, config_to_resume
from ..training.fine_tuning.run import OUTPUT_NAMES, REPORT_NAME, START_NAME, began_without_safeguards, fine_tune
from ..training.fine_tuning.settings import PUBLISHED_LEARNING_RATE, TUNING_DEFAULTS, TuneSettings
from ..training.loop import TrainSettings, train
from ..training.scene_checks import checked_scenes
from .flags import add_flags, from_flags

_log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("scenes", type=Path, nargs="+", help="folders of scenes")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder; a run that is found there resumes")
    parser.add_argument("--start-from", help="weights to fine-tune: a file, 'bundled', or s2m2-s, -m, -l or -xl")
    parser.add_argument(
        "--safeguards",
        action=BooleanOptionalAction,
        default=True,
        help="with --start-from: hold scenes out, mix rendered ones in, and keep the better weights [on]",
    )
    parser.add_argument(
        "--add-guidance",
        action="store_true",
        help="give weights of release 0.2.0 the parts that they lack, for a long run without safeguards",
    )
    declared = {x.name: x for x in fields(TrainSettings)}
    for name, tuned in TUNING_DEFAULTS.items():
        text = f"{declared[name].metadata['help']} [{declared[name].default}; {tuned} with safeguards]"
        parser.add_argument("--" + name.replace("_", "-"), type=type(tuned), help=text)
    add_flags(parser, TrainSettings, only=tuple(name for name in declared if name not in TUNING_DEFAULTS))
    add_flags(parser, TuneSettings)
    add_flags(parser, NetworkConfig)


def _is_guarded(arguments: Namespace) -> bool:
    wanted = bool(arguments.start_from) and arguments.safeguards and not arguments.add_guidance
    if wanted and began_without_safeguards(arguments.out):
        _log.warning("%s began without safeguards and resumes without: check its weights with `eval`", arguments.out)
        return False
    if not wanted and (arguments.out / REPORT_NAME).exists():
        raise InputError(f"{arguments.out} holds a fine-tuning: resume it with its --start-from, or give a new --out")
    return wanted


def _first_model(arguments: Namespace, guarded: bool) -> PolS2M2:
    config = from_flags(arguments, NetworkConfig)
    if not arguments.start_from:
        return PolS2M2(config_to_resume(arguments.out, config))
    if guarded and arguments.start_from == "bundled" and (arguments.out / STATE_NAME).exists():
        return load_model(str(arguments.out / START_NAME))  # an upgrade may have replaced the bundled weights since
    model = load_model("" if arguments.start_from == "bundled" else arguments.start_from)
    if config not in (replace(model.config, guided=config.guided), NetworkConfig()):
        raise InputError(
            f"{arguments.start_from} fixes the network's switches, and they differ from the flags: {model.config}"
        )
    if not guarded and (arguments.out / STATE_NAME).exists():
        # The state brings the weights. It may be release 0.2.0's, whose bundled ones have since been replaced.
        return PolS2M2(config_to_resume(arguments.out, model.config))
    return with_guidance(model) if arguments.add_guidance else model


def _settings(arguments: Namespace, guarded: bool, config: NetworkConfig) -> TrainSettings:
    values: dict[str, Any] = dict(TUNING_DEFAULTS) if guarded else {}
    if guarded and config.matcher in PUBLISHED_SIZES:
        values["learning_rate"] = PUBLISHED_LEARNING_RATE
    given = {x.name: getattr(arguments, x.name) for x in fields(TrainSettings)}
    return TrainSettings(**values | {name: value for name, value in given.items() if value is not None})


def run(arguments: Namespace) -> None:
    guarded, tuning = _is_guarded(arguments), from_flags(arguments, TuneSettings)
    scenes = checked_scenes(arguments.scenes)
    torch.manual_seed(arguments.seed)
    torch.set_flush_denormal(True)
    model = _first_model(arguments, guarded)
    settings = _settings(arguments, guarded, model.config)
    names = OUTPUT_NAMES if guarded else (WEIGHTS_NAME, STATE_NAME)
    writes = environ.get("RANK", "0") == "0"
    if writes and not guarded:
        adopt(arguments.out)
    with own_outputs(arguments.out, "train", names) if writes else nullcontext():
        if guarded:
            fine_tune(model, scenes, arguments.out, settings, tuning)
        else:
            train(model, scenes, arguments.out, settings)
    if writes:
        print(arguments.out / WEIGHTS_NAME)
