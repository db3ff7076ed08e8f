"""Whether a result has any depth to speak of."""

import numpy as np

from .findings import Finding, Level

_MIN_KNOWN_SHARE = 0.02


def check_coverage(disparity_px: np.ndarray, narrowed: bool, broken_share: float = 0.0) -> Finding:
    """`narrowed` says that the user has narrowed the range of depths, which may then simply be empty."""
    values = {"known_share": float(np.isfinite(disparity_px[::4, ::4]).mean())}
    text = f"{values['known_share']:.1%} of the pixels have a depth"
    if values["known_share"] >= _MIN_KNOWN_SHARE:
        return Finding("depth", Level.OK, text, values)
    if broken_share:
        cause = f"the network returned NaN for {broken_share:.1%} of them"
        return Finding("depth", Level.ERROR, f"only {text}, because {cause}", values)
    if narrowed:
        return Finding("depth", Level.WARNING, f"only {text} between min_depth_m and max_depth_m", values)
    advice = "see that both cameras show the same lit scene, in focus and the same way up, with their own calibration"
    return Finding("depth", Level.ERROR, f"only {text}: {advice}", values)
