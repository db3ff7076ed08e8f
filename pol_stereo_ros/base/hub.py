"""Downloading a public file from Hugging Face, without telling it who asks."""

from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from .errors import InputError


def hub_file(repository: str, name: str, revision: str = "main", *, replace: bool = False) -> Path:
    """The file in Hugging Face's cache. It is downloaded if it is missing, or to `replace` a damaged copy."""
    # The cache is asked first, so that a robot without a network never waits for one.
    cached = try_to_load_from_cache(repository, name, revision=revision)
    if isinstance(cached, str) and not replace:
        return Path(cached)
    # Its environment variable is read on import, which the caller's program may have done already.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return Path(hf_hub_download(repository, name, revision=revision, token=False, force_download=replace))
    except Exception as error:  # its errors share no base class across versions
        raise InputError(
            f"{type(error).__name__} from https://huggingface.co/{repository}/resolve/{revision}/{name}"
        ) from None
