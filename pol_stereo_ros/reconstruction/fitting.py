"""The optimization, from a coarse grid to a fine one. It saves checkpoints, and resumes from them."""

import hashlib
import io
import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..base.errors import other_format
from ..geometry.bounds import Bounds
from ..io.files import write_atomically
from .field import Appearance, Field, coefficients_for, resampled
from .hollows import open_hollows
from .hull import hull_distance, redistanced, stereo_distance
from .objective import objective
from .placing import place_surface
from .progress import Progress
from .rays import RayPool
from .settings import ReconstructionSettings
from .subject import Subject
from .views import ObjectView

_log = logging.getLogger(__name__)
FORMAT_VERSION = 1
_STATE_KEYS = {"fingerprint", "settings", "step", "coefficients", "appearance", "optimizers"}
_SAVE_EVERY = 100
_LEVELS = (0.0, 0.2, 0.45, 0.7)  # the share of the steps at which each grid begins
_HOLLOWS_AT = _LEVELS[2]  # dents have opened by then
_COARSEST_CELLS = 24  # only a coarse surface travels far enough to open a dent
_MOST_MISFIT_CELLS = 0.75  # of the coarsest grid; a surface further from the masks is another object's
_MOST_FINER = 2.0
_STEP_CELLS = (0.12, 0.006)  # how far Adam moves the surface in a step, at first and at last


def _fingerprint(subject: Subject) -> str:
    digest = hashlib.sha256()
    for view in subject.views:
        for array in (view.intrinsics, view.world_from_cam, view.colour, view.polarization, view.mask):
            digest.update(array.tobytes())
    if subject.floor is not None:  # it moves the grid's box
        digest.update(subject.floor.tobytes())
    return digest.hexdigest()


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """None if the file is missing, damaged or another program's."""
    try:
        state = dict(torch.load(path, "cpu", weights_only=True))
    except Exception:  # an unpickler raises almost anything on a damaged file
        return None
    if state.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise other_format(path, state["version"], FORMAT_VERSION)
    return state if state.keys() >= _STATE_KEYS else None


def first_distances(
    views: list[ObjectView], floor: np.ndarray | None, bounds: Bounds, cells: int, stereo: bool
) -> np.ndarray:
    """[X, Y, Z] in box units: the visual hull, less what stereo shows to be empty."""
    points = bounds.points(cells)
    distance = hull_distance(views, floor, points)
    if stereo:
        distance = np.maximum(distance, stereo_distance(views, points))
    return redistanced(distance / bounds.unit, 2 / cells)


def _finest_cells(settings: ReconstructionSettings, bounds: Bounds) -> int:
    """Along the longest side. A preset's are for a cube, and a slimmer object gets a finer grid of the same cost."""
    finer = np.prod(bounds.unit / bounds.half_size) ** (1 / 3)
    return settings.plan.cells if settings.cells else round(settings.plan.cells * min(finer, _MOST_FINER))


class Fitting:
    def __init__(
        self,
        subject: Subject,
        bounds: Bounds,
        settings: ReconstructionSettings,
        device: torch.device,
        progress: Progress,
    ) -> None:
        self._bounds = bounds
        self._subject = subject
        self._settings = settings
        self._plan = settings.plan._replace(cells=_finest_cells(settings, bounds))
        self._device = device
        self._progress = progress
        self._fingerprint = _fingerprint(subject)
        self.step = 0
        self._optimized_from = 0  # the step at which a placed surface got its optimizer
        self.hollows = 0  # how many have been opened
        self.pool = RayPool(subject.views, bounds, self._plan.cells, device, progress)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self._appearance = Appearance(settings.view_dependent).to(device)
        self._colour_optimizer = torch.optim.Adam(self._appearance.parameters(), 5e-3, fused=True)
        start = first_distances(subject.views, subject.floor, bounds, 2 * self._cells(), settings.stereo_start)
        self._use(resampled(torch.tensor(start, dtype=torch.float32), bounds.shape(self._cells())))

    def _cells(self) -> int:
        level = sum(begins * self._plan.steps <= self.step for begins in _LEVELS[1:])
        if self.hollows:  # walls are thin
            level = len(_LEVELS) - 1
        return self._cells_at(level)

    def _cells_at(self, level: int) -> int:
        return round(np.geomspace(min(_COARSEST_CELLS, self._plan.cells), self._plan.cells, len(_LEVELS))[level])

    def _use(self, coefficients: torch.Tensor) -> None:
        self.field = Field(coefficients.to(self._device), self.pool.half_size)
        self._optimizer = torch.optim.Adam(self.field.parameters(), betas=(0.9, 0.99), eps=1e-9, fused=True)

    def _open_hollows(self) -> None:
        floor = self._subject.floor
        distance, self.hollows = open_hollows(self.field, self._bounds, floor, self.pool, self._settings)
        if self.hollows:
            values = resampled(
                coefficients_for(torch.tensor(distance, dtype=torch.float32)), self._bounds.shape(self._cells())
            )
            self._use(coefficients_for(values))

    def _advance(self) -> None:
        seeks_hollows = self._settings.hollows and self._settings.mean_weight and not self.hollows
        if seeks_hollows and self.step == math.ceil(_HOLLOWS_AT * self._plan.steps):
            self._open_hollows()
        if self.field.coefficients.shape != (shape := self._bounds.shape(self._cells())):
            self._use(coefficients_for(resampled(self.field.coefficients.detach(), shape)))
        progress = self.step / self._plan.steps
        since = min(self.step - begins * self._plan.steps for begins in _LEVELS if begins <= progress)
        since = min(since, self.step - self._optimized_from)
        step_cells = _STEP_CELLS[0] * (_STEP_CELLS[1] / _STEP_CELLS[0]) ** progress**2
        # Adam's first steps on a new grid are all of full size, which would roughen it.
        self._optimizer.param_groups[0]["lr"] = step_cells * self.field.cell * min((since + 1) / 20, 1)
        generator = torch.Generator(self._device).manual_seed(self.step)
        rays = self.pool.draw(self._plan.n_rays, generator)
        jitter = torch.rand(len(rays.view), generator=generator, device=self._device)
        terms = objective(
            self.field, self._appearance, self.pool, rays, jitter, self._settings, progress, self.hollows > 0
        )
        torch.stack(list(terms.values())).sum().backward()
        for optimizer in (self._optimizer, self._colour_optimizer):
            optimizer.step()
            optimizer.zero_grad()
        self.step += 1

    def _save(self, path: Path) -> None:
        state = {
            "version": FORMAT_VERSION,
            "fingerprint": self._fingerprint,
            "settings": {name: x for name, x in asdict(self._settings).items() if name != "threads"},
            "bounds": np.array(self._bounds).tolist(),
            "hollows": self.hollows,
            "step": self.step,
            "coefficients": self.field.coefficients.detach(),
            "appearance": self._appearance.state_dict(),
            "optimizers": [self._optimizer.state_dict(), self._colour_optimizer.state_dict()],
        }
        buffer = io.BytesIO()
        torch.save(state, buffer)
        write_atomically(path, buffer.getvalue())

    def _take_over(self, state: dict[str, Any]) -> bool:
        """Go on from a surface whose views an earlier release prepared in its own way, if it fits today's masks."""
        placed = place_surface(state["coefficients"].cpu(), self._subject, self._bounds)
        if placed is None or placed.misfit > _MOST_MISFIT_CELLS * 2 / self._cells_at(0):
            return False
        # It goes back to the finest grid whose steps can still make up for the misfit.
        level = sum(placed.misfit < 1 / self._cells_at(level) for level in range(1, len(_LEVELS)))
        self.step = self._optimized_from = min(state["step"], math.ceil(_LEVELS[level] * self._plan.steps))
        self.hollows = state.get("hollows", 0)
        self._use(coefficients_for(placed.on_grid(self._bounds, self._cells())))
        self._appearance.load_state_dict(state["appearance"])
        return True

    def _restore(self, state: dict[str, Any]) -> bool:
        # Only the stored settings are compared, so that one added by a later release does not end a run.
        if not state["settings"].items() <= asdict(self._settings).items():
            return False
        if state["fingerprint"] != self._fingerprint:
            return "bounds" not in state and self._take_over(state)
        self.step = state["step"]
        self.hollows = state.get("hollows", 0)
        self._use(state["coefficients"])
        self._appearance.load_state_dict(state["appearance"])
        for optimizer, saved in zip((self._optimizer, self._colour_optimizer), state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        return True

    def _resume(self, path: Path) -> None:
        state = read_checkpoint(path)
        if state and self._restore(state):
            _log.info("resuming at step %d of %d", self.step, self._plan.steps)
        else:
            _log.warning("starting afresh: %s is damaged, or is from other views, poses, weights or settings", path)

    def run(self, checkpoint: Path) -> None:
        if checkpoint.exists():
            self._resume(checkpoint)
        for step in self._progress.over("fit", range(self._plan.steps)):
            if step < self.step:
                continue
            self._advance()
            if self.step % _SAVE_EVERY == 0 or self.step == self._plan.steps:
                self._save(checkpoint)
