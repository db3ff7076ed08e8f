"""Depth and masks for glass, from two polarization cameras."""
