"""Reconstructs one set of views with GNeRP's losses added one by one, at equal steps, and scores each mesh."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from pol_stereo_ros.evaluation.meshes import compare_meshes
from pol_stereo_ros.io.meshes import read_mesh
from pol_stereo_ros.reconstruction.job import reconstruct
from pol_stereo_ros.reconstruction.settings import ReconstructionSettings

FULL = ReconstructionSettings()
VARIANTS = {
    "colour_and_mask": replace(FULL, mean_weight=0.0, covariance_weight=0.0, dop_reweighting=False),
    "mean": replace(FULL, covariance_weight=0.0, dop_reweighting=False),
    "reweighting": replace(FULL, covariance_weight=0.0),
    "covariance": FULL,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("views", type=Path, help="a folder of views that holds a truth.ply")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    truth = read_mesh(arguments.views / "truth.ply")
    for name, settings in VARIANTS.items():
        reconstruct(arguments.views, arguments.out / name, settings)
        print(json.dumps({name: compare_meshes(read_mesh(arguments.out / name / "mesh.ply"), truth)}), flush=True)


if __name__ == "__main__":
    main()
