"""Judging weights on scenes that they have not learnt from."""

from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from ...evaluation.depth import figures
from ...evaluation.scene_scorer import SceneScorer
from ...io.scenes import Scene
from ...settings import StereoSettings
from .settings import TuneSettings

Faults = dict[str, float]  # each is a share, and lower is better
MASK = "mask: 1 - IoU"
_FALSE_GLASS = "opaque taken for glass"
_WRONG = "wrong depth"
_LEAST_GAIN = 0.005  # of the cost
_MOST_LOSS = 0.02  # in any one fault


class Marks(NamedTuple):
    own: Faults
    rendered: Faults


def faults_of(table: dict[str, Any]) -> Faults:
    """From `figures`. A depth is wrong if it is over 2 px off, which means the same at any distance."""
    faults = {}
    for name in ("glass", "opaque"):
        if f"{name}_over_2px" in table:
            faults[f"{name}: {_WRONG}"] = table[f"{name}_over_2px"]
            faults[f"{name}: wrong or no depth"] = 1 - table[f"{name}_within_2px"]
    if "mask_iou" in table:
        faults[MASK] = 1 - table["mask_iou"]
    if table["false_glass"] is not None:
        faults[_FALSE_GLASS] = table["false_glass"]
    return {name: round(value, 4) for name, value in faults.items()}


def mark(weights: Path, own: list[Scene], rendered: list[Scene], tuning: TuneSettings) -> Marks:
    """Runs the weights as a robot would."""
    settings = StereoSettings(
        weights=str(weights),
        working_size=tuning.working_size,
        matching_size=tuning.working_size,
        prior_folder=tuning.prior_folder,
        backend="torch",
        check_rig=False,
    )
    scorer = SceneScorer(settings)
    errors = [scorer(scene).errors for scene in tqdm(own + rendered, "judge", unit="scene", disable=None, leave=False)]
    return Marks(faults_of(figures(errors[: len(own)])), faults_of(figures(errors[len(own) :])))


def cost(faults: Faults) -> float:
    """A wrong depth is in two of the faults. It counts twice, because it is worse than none."""
    return sum(faults.values())


def objection(before: Marks, after: Marks) -> str:
    """Why `after` may not replace `before`, or nothing if it may."""
    if cost(after.own) > cost(before.own) - _LEAST_GAIN:
        return "no better on your scenes"
    for name, value in after.own.items():
        if name.endswith(_WRONG) and value > before.own[name] + _MOST_LOSS:
            return f"worse on your scenes in '{name}'"
    for name, value in after.rendered.items():
        if value > before.rendered[name] + _MOST_LOSS:
            return f"worse on rendered scenes in '{name}'"
    return ""


def best(marks: dict[str, Marks], start: str) -> str:
    allowed = [name for name in marks if name == start or not objection(marks[start], marks[name])]
    return min(allowed, key=lambda name: cost(marks[name].own))


def table(marks: dict[str, Marks], titles: tuple[str, str]) -> str:
    lines = []
    for part, title in enumerate(titles):
        lines.append(f"{title:<36}" + "".join(f"{name:>10}" for name in marks))
        for fault in next(iter(marks.values()))[part]:
            lines.append(f"  {fault:<34}" + "".join(f"{column[part][fault]:>10.1%}" for column in marks.values()))
    return "\n".join(lines)
