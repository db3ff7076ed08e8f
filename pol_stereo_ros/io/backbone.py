"""Getting the prior's pretrained weights, which are not shipped with the package."""

import hashlib
from pathlib import Path

import safetensors.torch

from ..base.errors import InputError
from ..base.hub import hub_file
from ..network.backbone import Backbone, backbone_from
from ..network.model import PolS2M2
from ..network.prior import Prior

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_URL = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME}"
_BY_HAND = "save it on another machine, copy it here, and set prior_folder to its folder"


def _is_intact(path: Path) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == SHA256


def _users_copy(folder: str) -> Path:
    path = Path(folder).expanduser() / FILE_NAME
    if not path.is_file():
        raise InputError(f"prior_folder {folder} holds no {FILE_NAME}: copy it from {_URL}")
    if not _is_intact(path):
        raise InputError(f"{path} is damaged, or is not {REPOSITORY}'s {FILE_NAME}: replace it with {_URL}")
    return path


def _cached_copy() -> Path:
    try:
        path = hub_file(REPOSITORY, FILE_NAME, REVISION)
    except InputError as error:
        raise InputError(
            f"cannot download the prior ({error}): {_BY_HAND}; or set prior to false, which misses much real glass"
        ) from None
    if _is_intact(path):
        return path
    try:
        path = hub_file(REPOSITORY, FILE_NAME, REVISION, replace=True)
    except InputError as error:
        raise InputError(f"the cached prior is damaged, and cannot be downloaded again ({error}): {_BY_HAND}") from None
    if not _is_intact(path):
        raise InputError(f"the prior arrives damaged from {_URL}: {_BY_HAND}")
    return path


def backbone_path(folder: str = "") -> Path:
    """The checked file in `folder`, or else in Hugging Face's cache, where a missing or damaged one is downloaded."""
    return _users_copy(folder) if folder else _cached_copy()


def load_backbone(folder: str = "") -> Backbone:
    return backbone_from(safetensors.torch.load_file(backbone_path(folder)))


def load_prior(model: PolS2M2, folder: str = "") -> Prior | None:
    """The prior that guides `model`; None for weights of format version 1, which take none."""
    return None if model.prior_head is None else Prior(load_backbone(folder), model.prior_head)
