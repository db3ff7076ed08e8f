"""Fine-tuning that cannot quietly make things worse. The run's weights.safetensors is always the best known."""

import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ...base.errors import InputError, other_format
from ...io.files import write_atomically
from ...io.scenes import Scene
from ...io.weights import load_weights, save_weights
from ...network.model import PolS2M2
from .. import checkpoints
from ..loop import TrainSettings, joined_team, optimizers_for, run_steps
from . import splits, verdict
from .batches import MixedMinibatches
from .interpolation import INTERPOLATIONS, interpolated
from .segmentation import SegmentationJob, segmentation_meanwhile
from .settings import TuneSettings
from .verdict import Marks

FORMAT_VERSION = 1
REPORT_NAME = "fine_tuning.json"
_FILES = {name: f"{name}.safetensors" for name in ("before", "spotting", "tuned", *INTERPOLATIONS)}
_FILES["earlier"] = checkpoints.WEIGHTS_NAME  # what the run had kept, before it was resumed for more steps
START_NAME = _FILES["before"]
OUTPUT_NAMES = (checkpoints.STATE_NAME, REPORT_NAME, *_FILES.values())


def began_without_safeguards(folder: Path) -> bool:
    return (folder / checkpoints.STATE_NAME).exists() and not (folder / REPORT_NAME).exists()


def _held_out_before(folder: Path) -> list[str] | None:
    if not (folder / checkpoints.STATE_NAME).exists():
        return None
    try:
        report = json.loads((folder / REPORT_NAME).read_bytes())
        version, names = report["version"], report["held_out"]
    except (KeyError, TypeError, ValueError):
        raise InputError(f"cannot resume: {folder / REPORT_NAME} is damaged") from None
    if version != FORMAT_VERSION:
        raise other_format(folder / REPORT_NAME, version, FORMAT_VERSION)
    return names


def _are_equal(first: PolS2M2, second: PolS2M2) -> bool:
    ours, theirs = first.state_dict(), second.state_dict()
    return first.config == second.config and all(torch.equal(ours[name], theirs[name]) for name in ours)


@dataclass(frozen=True)
class _Run:
    folder: Path
    own: splits.Split
    settings: TrainSettings
    tuning: TuneSettings

    def rendered(self) -> splits.Split:
        return splits.split_rendered(self._rendered_folder)

    @property
    def _rendered_folder(self) -> Path:
        return Path(self.tuning.rendered).expanduser() if self.tuning.rendered else self.folder / "rendered"

    def _mark(self, name: str) -> Marks:
        judges = self.own.held_out or self.own.learnt
        return verdict.mark(self.folder / _FILES[name], judges, self.rendered().held_out, self.tuning)

    def _report(self, marks: dict[str, Marks], kept: str) -> None:
        """Print the figures, and store them and the weights that are kept."""
        content = {
            "version": FORMAT_VERSION,
            "held_out": [splits.scene_name(scene) for scene in self.own.held_out],
            "figures": {name: column._asdict() for name, column in marks.items()},
            "kept": kept,
        }
        write_atomically(self.folder / checkpoints.WEIGHTS_NAME, (self.folder / _FILES[kept]).read_bytes())
        write_atomically(self.folder / REPORT_NAME, json.dumps(content, indent=1).encode() + b"\n")
        own_title = f"Your held-out scenes ({len(self.own.held_out)})" if self.own.held_out else "Your learnt scenes"
        print(verdict.table(marks, (own_title, f"Held-out rendered scenes ({len(self.rendered().held_out)})")))

    def begin(self, model: PolS2M2) -> Marks:
        """Everything before the first step. Returns the marks of `model`."""
        resumes = (self.folder / checkpoints.STATE_NAME).exists()
        if resumes and not _are_equal(model, self._weights("before")):
            raise InputError(f"the run in {self.folder} started from other weights: give a new --out")
        if not self.tuning.rendered:
            splits.render_missing(self._rendered_folder, self.settings.steps)
        save_weights(self.folder / _FILES["before"], model)
        before = self._mark("before")
        if resumes:
            return before
        self._report({"before": before}, "before")
        (self.folder / _FILES["spotting"]).unlink(missing_ok=True)
        checkpoints.save(self.folder, model, optimizers_for(model), 0, _FILES["tuned"])
        return before

    def segmentation(self, model: PolS2M2) -> AbstractContextManager[None]:
        start, result = (self.folder / _FILES[name] for name in ("before", "spotting"))
        if result.exists() or not model.config.guided:
            return nullcontext()
        learnt = self.own.learnt, self.rendered().learnt
        return segmentation_meanwhile(SegmentationJob(start, result, *learnt, self.settings, self.tuning))

    def _weights(self, name: str) -> PolS2M2:
        return load_weights(self.folder / _FILES[name])

    def finish(self, model: PolS2M2, before: Marks) -> None:
        if model.config.guided:
            segmentation = self._weights("spotting")
            model.prior_head, model.witness = segmentation.prior_head, segmentation.witness
        save_weights(self.folder / _FILES["tuned"], model)
        marks = {"before": before, "tuned": self._mark("tuned")}
        for name, shares in INTERPOLATIONS.items():
            if verdict.best(marks, "before") == "before":
                blend = interpolated(self._weights("before"), self._weights("tuned"), shares)
                save_weights(self.folder / _FILES[name], blend)
                marks[name] = self._mark(name)
        if not any(_are_equal(self._weights("earlier"), self._weights(name)) for name in marks):
            marks["earlier"] = self._mark("earlier")
        kept = verdict.best(marks, "before")
        self._report(marks, kept)
        for name in list(marks)[1:]:
            if reason := verdict.objection(before, marks[name]):
                print(f"The {name} weights are {reason}.")
        print("Kept the starting weights, unchanged." if kept == "before" else f"Kept the {kept} weights.")
        if not self.own.held_out:
            print(
                "There were too few scenes to hold one out, so the figures for yours flatter the result: record more."
            )


def fine_tune(model: PolS2M2, scenes: list[Scene], folder: Path, settings: TrainSettings, tuning: TuneSettings) -> None:
    """Under torchrun, the first process prepares and judges alone."""
    with joined_team() as team:
        run = _Run(folder, splits.split_own(scenes, tuning.hold_out, _held_out_before(folder)), settings, tuning)
        team.wait_for_all()
        before = run.begin(model) if team.rank == 0 else None
        team.wait_for_all()
        minibatches = MixedMinibatches(run.own.learnt, run.rendered().learnt, settings, tuning, model.config.guided)
        with run.segmentation(model) if team.rank == 0 else nullcontext():
            run_steps(model, minibatches, folder, replace(settings, loaders=0), team, _FILES["tuned"])
    if before is not None:
        run.finish(model, before)
