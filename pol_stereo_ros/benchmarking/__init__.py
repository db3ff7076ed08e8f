"""Timing the pipeline, beside what a user would run instead."""
