"""Accuracy against a truth, and speed beside what a user would run instead."""
