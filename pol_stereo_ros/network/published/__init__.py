"""S2M2 at its published sizes (Min et al., ICCV 2025), written to load the authors' checkpoints."""
