"""A user's own glass: recordings to scenes, and fine-tuning that checks its own result."""
