"""Raw polarization frames to Stokes vectors, DoLP and AoLP."""
