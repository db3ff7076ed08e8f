"""GNeRP (Li et al., ICLR 2024) on a spline grid: a mesh of a shiny object from polarized views."""
