"""One camera's frame to its glass mask, with no calibration and no second view."""

import numpy as np
import torch
from torch.nn import functional

from ..base.errors import InputError
from ..base.options import parse_size
from ..io.backbone import load_prior
from ..io.weights import load_model
from ..network.prior import at_quarter_size, prior_picture
from ..polarization.stokes import StokesImage, default_device
from ..runtime.graph import padded_shape
from ..settings import MaskSettings


class Segmenting:
    def __init__(self, settings: MaskSettings) -> None:
        self._settings, self._device = settings, default_device()
        # The unguided weights find no glass in an ordinary camera's frame.
        guided = settings.prior or not settings.uses_polarization
        self._model = load_model(settings.weights, guided).to(self._device)
        if not (self._model.config.guided or settings.uses_polarization):
            raise InputError(f"the weights {settings.weights} find glass by its polarization alone")
        self._prior = load_prior(self._model, settings.prior_folder) if settings.prior else None
        if self._prior is not None:
            self._prior.to(self._device)

    @torch.no_grad()
    def __call__(self, image: StokesImage) -> np.ndarray:
        """The probability of glass [H, W], at the image's own size."""
        stokes, (height, width) = image.stokes[None].to(self._device), image.stokes.shape[1:]
        limit_px = parse_size(self._settings.working_size, "working_size")
        scale = min(1, limit_px[0] / width, limit_px[1] / height)
        shape = padded_shape(max(round(height * scale), 1), max(round(width * scale), 1))
        stokes = functional.interpolate(stokes, shape, mode="bilinear", antialias=True)
        prior = None if self._prior is None else at_quarter_size(self._prior(prior_picture(stokes[:, :1])), *shape)
        polarization = "stokes" if self._settings.uses_polarization else "none"
        logit = self._model(stokes, prior=prior, polarization=polarization).segmentation.glass_logit
        return torch.sigmoid(functional.interpolate(logit, (height, width), mode="bilinear"))[0, 0].cpu().numpy()
