"""Calibration, rectification, depth and point clouds."""
