"""Weights files: safetensors, with the format version and the network's configuration as metadata."""

import json
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..base.assets import bundled_weights
from ..base.errors import InputError, other_format
from ..network.config import PUBLISHED_SIZES, NetworkConfig
from ..network.model import SEGMENTATION_PARTS, PolS2M2
from ..network.published import checkpoint as published
from .files import write_atomically

_log = logging.getLogger(__name__)
FORMAT_VERSION = 2
_IMPLIED_BY_VERSION: dict[int, dict[str, Any]] = {1: {"guided": False}, 2: {}}
_KEY = "pol_stereo_ros"


def save_weights(path: Path, model: PolS2M2) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.state_dict().items()}
    # float16 is plenty for the rough opinions of the prior and the polarization segmenter.
    tensors |= {name: x.half() for name, x in tensors.items() if name.startswith(SEGMENTATION_PARTS) and x.ndim > 1}
    metadata = {_KEY: json.dumps({"version": FORMAT_VERSION, "network": asdict(model.config)})}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_weights(path: Path) -> PolS2M2:
    """The network in the file, ready for inference. Every tensor must fit, so that no layer stays random."""
    if not path.is_file():
        raise InputError(f"the weights file {path} does not exist")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        tensors = safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise InputError(f"the weights file {path} is damaged or is not safetensors: {error}") from None
    try:
        header = json.loads(metadata[_KEY])
        implied = _IMPLIED_BY_VERSION.get(header["version"])
        model = None if implied is None else PolS2M2(NetworkConfig(**header["network"], **implied))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} does not hold pol_stereo_ros weights") from None
    if model is None:
        raise other_format(path, header["version"], FORMAT_VERSION)
    return _filled(model, tensors, path)


def _filled(model: PolS2M2, tensors: dict[str, Tensor], path: Path) -> PolS2M2:
    expected, found = ({(name, x.shape) for name, x in group.items()} for group in (model.state_dict(), tensors))
    if expected != found:
        raise InputError(
            f"{path} does not fit the network: tensor {min(expected ^ found)[0]} is missing, extra or misshapen"
        )
    if not all(torch.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError(f"the weights in {path} hold NaN or infinity")
    model.load_state_dict(tensors)
    return model.eval()


def _load_published(path: Path) -> PolS2M2:
    """The authors' matcher, beside the bundled segmenter."""
    if not path.is_file():
        raise InputError(f"the weights file {path} does not exist")
    config, tensors = published.read_tensors(path)
    bundled = load_weights(bundled_weights())
    model = PolS2M2(replace(config, guided=bundled.config.guided))
    beside = {name: x for name, x in bundled.state_dict().items() if not name.startswith("matcher.")}
    tensors = {f"matcher.{name}": x for name, x in (published.our_additions(model.matcher) | tensors).items()}
    return _filled(model, tensors | beside, path)


def with_guidance(model: PolS2M2) -> PolS2M2:
    """With the parts that format version 1 lacks, untrained. Its segmenter also becomes the polarization one."""
    guided = PolS2M2(replace(model.config, guided=True))
    copied = {} if model.config.guided else model.segmenter.state_dict(prefix="witness.segmenter.")
    guided.load_state_dict(guided.state_dict() | copied | model.state_dict())
    return guided


def load_model(weights: str, guided: bool = True) -> PolS2M2:
    """The network that a `weights` setting names: the bundled one, a file, or a published size such as s2m2-s.

    `guided` chooses between the two bundled networks.
    """
    sizes = {f"s2m2-{size.lower()}": size for size in PUBLISHED_SIZES}
    path = Path(weights).expanduser() if weights else bundled_weights(guided)
    if weights.lower() in sizes:
        model = _load_published(published.download(sizes[weights.lower()]))
    else:
        model = _load_published(path) if path.suffix in published.SUFFIXES else load_weights(path)
    if model.config.matcher in PUBLISHED_SIZES:
        _log.warning("S2M2's published weights, and weights tuned from them, are CC BY-NC 4.0: no commercial use")
    return model
