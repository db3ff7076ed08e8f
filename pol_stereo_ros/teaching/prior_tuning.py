"""Teaching the prior's head. The network follows a sure prior, so it cannot learn glass that the prior denies."""

import torch

from ..io.backbone import load_backbone
from ..io.scenes import Scene
from ..network.prior import PriorHead
from ..simulation.library import Library
from ..training.loop import training_device
from ..training.prior_head import Examples, examples, train_head

_LEARNING_RATE = 1e-4
_MOST_OWN_PICTURES = 120
_VIEWS_OF_A_SCENE = 6


def tune_prior(head: PriorHead, own: list[Scene], rendered: list[Scene], steps: int, folder: str, seed: int) -> None:
    """Train `head` in place. `folder` is the setting prior_folder."""
    own = [scene for scene in own if scene.has_mask]
    if not (own and steps):
        return
    backbone = load_backbone(folder).to(training_device())
    count = min(_VIEWS_OF_A_SCENE * len(own), _MOST_OWN_PICTURES)
    parts = [examples(backbone, scenes, Library(), count, seed) for scenes in (own, rendered)]
    features, truth = (torch.cat(part) for part in zip(*parts, strict=True))
    head.to(features.device)
    # On rendered scenes, and for benches and walls in the user's, the head is held to what it said before.
    truth[count:] = torch.nan
    with torch.no_grad():
        for one, known in zip(features, truth, strict=True):
            known.copy_(torch.where(known.isnan(), torch.sigmoid(head(one[None].float()))[0], known))
    train_head(head, Examples(features, truth), steps, _LEARNING_RATE, seed)
