"""Pol-S2M2: a glass segmenter and a stereo matcher, joined by three injections."""
