"""A training run's folder: its weights, and the state from which it resumes."""

import io
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from ..base.errors import InputError, other_format
from ..io.files import write_atomically
from ..io.outputs import adopt_run
from ..io.weights import save_weights
from ..network.config import NetworkConfig
from ..network.model import PolS2M2

WEIGHTS_NAME, STATE_NAME = "weights.safetensors", "state.pt"
FORMAT_VERSION = 2  # a state without a version is the first


def _refusal(folder: Path) -> InputError:
    return InputError(f"cannot resume: {folder / STATE_NAME} is damaged, or is from a network with other switches")


def _read_state(folder: Path) -> dict[str, Any]:
    try:
        state = dict(torch.load(folder / STATE_NAME, "cpu", weights_only=True))
    except Exception:  # an unpickler raises almost anything on a damaged file
        raise _refusal(folder) from None
    if state.get("version", 1) > FORMAT_VERSION:
        raise other_format(folder / STATE_NAME, state["version"], FORMAT_VERSION)
    return state


def adopt(folder: Path) -> None:
    """Let a run go on whose folder has no record of its files, as one that was copied."""
    with suppress(InputError):  # another program's file, which is then not overwritten
        if (folder / STATE_NAME).exists() and _read_state(folder).keys() >= {"step", "model", "optimizers"}:
            adopt_run(folder, "train", STATE_NAME, [WEIGHTS_NAME])


def config_to_resume(folder: Path, config: NetworkConfig) -> NetworkConfig:
    """`config`, guided or not as the run in `folder` is."""
    if not (folder / STATE_NAME).exists():
        return config
    return replace(config, guided=_read_state(folder).get("network", {}).get("guided", False))


def resume(folder: Path, model: PolS2M2, optimizers: list[torch.optim.Optimizer]) -> int:
    """Loads the run's state, if there is one, and returns its step."""
    if not (folder / STATE_NAME).exists():
        return 0
    state = _read_state(folder)
    try:
        model.load_state_dict(state["model"])
        for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        return state["step"]
    except (KeyError, RuntimeError, ValueError):
        raise _refusal(folder) from None


def save(
    folder: Path, model: PolS2M2, optimizers: list[torch.optim.Optimizer], step: int, weights_name: str = WEIGHTS_NAME
) -> None:
    state = {"version": FORMAT_VERSION, "network": asdict(model.config), "step": step, "model": model.state_dict()}
    buffer = io.BytesIO()
    torch.save(state | {"optimizers": [optimizer.state_dict() for optimizer in optimizers]}, buffer)
    write_atomically(folder / STATE_NAME, buffer.getvalue())
    save_weights(folder / weights_name, model)
