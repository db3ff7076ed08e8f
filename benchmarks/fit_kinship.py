"""Fits the referee that joins pieces of the mask into glasses, on rendered scenes, and writes it.

pol-stereo render --out scenes --count 250
python benchmarks/fit_kinship.py scenes --out models/kinship.safetensors
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.numpy import save_file
from torch.nn import functional

from pol_stereo_ros.io.scenes import find_scenes
from pol_stereo_ros.objects.joining import border_sums, group_pieces, piece_sums, sample_pieces
from pol_stereo_ros.objects.kinship import AREA, N_CLUES, fill_clues
from pol_stereo_ros.objects.referee import KINDS, Referee
from pol_stereo_ros.objects.sight import Sight, sampled
from pol_stereo_ros.objects.splitting import split_mask
from pol_stereo_ros.objects.support import find_support

ROUNDS = 2  # each adds the groups that the last one's referee would form
CAUTIONS = (2.5, 1.0, -0.5)  # added to the bias, to see groups early and late in the joining
BOLDNESS = -0.5  # added to the fitted bias; it gives the best F1 on scenes that are left out of the fit
PURITY_ALLOWANCE = 1.15  # no piece's border is exact
HIDDEN_UNITS = 64
STEPS, BATCH = 4000, 1024
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.1
LEAST_GLASS_PX = 600
FULL_WEIGHT_PX = 1000  # a wrong decision about a smaller piece matters less
CRUMB_POWER = 0.5  # but a small piece that is left over is a whole false object


class Example(NamedTuple):
    sums: np.ndarray  # [K, 16]
    borders: np.ndarray  # [K, K, 4]
    overlaps: np.ndarray  # [K, true labels]: in samples


def example(sight: Sight, truth: np.ndarray) -> Example:
    pieces = split_mask(sight)
    samples = sample_pieces(sight, pieces)
    overlaps = np.zeros((len(samples.pieces), truth.max() + 1))
    np.add.at(overlaps, (samples.owners, sampled(truth, samples.pixels)), 1)
    support = find_support(sight, samples.clouds_m())
    return Example(piece_sums(sight, samples, support), border_sums(pieces, samples), overlaps)


def decisions(scene: Example, groups: np.ndarray) -> list[np.ndarray]:
    """For each two groups: the clues, how surely they are separate glasses, and how much that matters."""
    members = 1.0 * (np.unique(groups)[:, None] == groups)
    sums, overlaps = members @ scene.sums, members @ scene.overlaps
    labels = overlaps.argmax(1)
    # The chance that a pixel of each is of the same glass. So a group that is already mixed attracts nothing more.
    shares = overlaps[:, 1:] / np.maximum(overlaps[:, 1:].sum(1, keepdims=True), overlaps[:, :1])
    together = (PURITY_ALLOWANCE * shares @ shares.T).clip(max=1)
    borders = np.ascontiguousarray(np.einsum("ai,bj,ijc->abc", members, members, scene.borders, optimize=True))
    rows = []
    for a, b in itertools.combinations(range(len(sums)), 2):
        if labels[a] or labels[b]:
            row = np.zeros(N_CLUES + 2)
            fill_clues(sums[a], sums[b], borders[a, b], row)
            size = min(sums[a, AREA], sums[b, AREA], FULL_WEIGHT_PX) / FULL_WEIGHT_PX
            cost_of_joining = (1 - together[a, b]) * size
            cost_of_parting = together[a, b] * size**CRUMB_POWER
            row[-2:] = cost_of_joining / (cost_of_joining + cost_of_parting), cost_of_joining + cost_of_parting
            rows.append(row)
    return rows


def regress(rows: np.ndarray) -> Referee:
    torch.manual_seed(0)
    clues, apart, importance = torch.from_numpy(rows).float().split([N_CLUES, 1, 1], 1)
    # Standardized by a matrix, which then folds into the first layer. The first clue is the constant.
    standardize = torch.diag(torch.cat([torch.ones(1), 1 / clues[:, 1:].std(0).clamp(min=0.05)]))
    standardize[0, 1:] = -clues[:, 1:].mean(0) * standardize.diagonal()[1:]
    clues = clues @ standardize
    hidden, verdict = torch.nn.Linear(N_CLUES, HIDDEN_UNITS, bias=False), torch.nn.Linear(HIDDEN_UNITS, 1)
    network = torch.nn.Sequential(hidden, torch.nn.ReLU(), torch.nn.Dropout(0.2), verdict)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY)
    for step in range(STEPS):
        chosen = torch.randint(len(clues), (BATCH,))
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(
            network(clues[chosen]), apart[chosen], importance[chosen]
        ).backward()
        optimizer.step()
    layers = standardize @ hidden.weight.T, torch.cat([verdict.weight[0], verdict.bias])
    return Referee(*(layer.detach().double().contiguous().numpy() for layer in layers))


def biased(referee: Referee, odds: float) -> Referee:
    return referee._replace(verdict=np.r_[referee.verdict[:-1], referee.verdict[-1] + odds])


def fit(scenes: list[Example]) -> Referee:
    rows = [row for scene in scenes for row in decisions(scene, np.arange(len(scene.sums)))]
    for _ in range(ROUNDS):
        referee = regress(np.array(rows))
        for scene, caution in itertools.product(scenes, CAUTIONS):
            rows += decisions(scene, group_pieces(scene.sums.copy(), scene.borders.copy(), *biased(referee, caution)))
    return biased(regress(np.array(rows)), BOLDNESS)


def write(path: Path, referees: dict[bool, Referee]) -> None:
    tensors = {f"{KINDS[cued]}.{name}": x for cued, layers in referees.items() for name, x in layers._asdict().items()}
    save_file(tensors, path)


def without_cues(sight: Sight) -> Sight:
    return replace(sight, instance_edge=0 * sight.instance_edge, centre_offset_px=0 * sight.centre_offset_px)


def main() -> None:
    from pol_stereo_ros import StereoPipeline, StereoSettings

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    pipeline = StereoPipeline(StereoSettings(check_rig=False, self_rectify=False))
    cued, plain = [], []
    for scene in find_scenes(arguments.scenes):
        sight = pipeline(*scene.frames(), scene.cameras()).objects.sight
        truth = scene.numbers("labels", sight.rig.left.size_px)
        if truth is not None and cv2.countNonZero(truth * sight.mask) > LEAST_GLASS_PX:
            cued.append(example(sight, truth))
            plain.append(example(without_cues(sight), truth))
    write(arguments.out, {True: fit(cued), False: fit(plain)})


if __name__ == "__main__":
    main()
