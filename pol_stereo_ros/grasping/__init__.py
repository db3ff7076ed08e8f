"""Grasps, their order, and where to look next."""
