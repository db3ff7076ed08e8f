"""Scenes, losses, the training loop and evaluation."""
