"""Measurements of a rig and its frames, as named findings."""
