"""Online calibration: measuring how far the right camera has rotated, and correcting for it."""
