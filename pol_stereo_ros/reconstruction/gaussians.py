"""GNeRP's Gaussians of normals: in 3D from the field, splatted to the image, and measured from polarization.

Vectors in the image have OpenCV's axes. The angle of polarization runs counter-clockwise as displayed.
"""

import torch
from torch import Tensor


def normal_covariance(normals: Tensor, neighbours: Tensor) -> Tensor:
    """[N, 3, 3]: the scatter of the M `neighbours` [N, M, 3] about `normals` [N, 3], over M - 1."""
    deviations = neighbours - normals[:, None]
    return deviations.mT @ deviations / (neighbours.shape[1] - 1)


def splatting(rays_cam: Tensor, cam_from_world: Tensor, perspective: bool) -> Tensor:
    """[N, 2, 3]: maps a world normal onto the line where its plane of incidence cuts the image.

    `rays_cam` [N, 3] are unit rays and `cam_from_world` [N, 3, 3] rotations. Without `perspective`, z is dropped.
    """
    if not perspective:
        return cam_from_world[:, :2]
    return rays_cam[:, 2:, None] * cam_from_world[:, :2] - rays_cam[:, :2, None] * cam_from_world[:, 2:]


def specular_azimuth(polarization: Tensor) -> Tensor:
    """(S1, S2) [..., 2] to the unit vector [..., 2] that a specular surface's splatted normal lies along."""
    aop_rad = torch.atan2(polarization[..., 1], polarization[..., 0]) / 2
    return torch.stack([torch.sin(aop_rad), torch.cos(aop_rad)], -1)


def measured_covariance(azimuth: Tensor, neighbours: Tensor, valid: Tensor) -> Tensor:
    """[N, 2, 2] for a mean of unit length, from azimuths [N, 2] and [N, 4, 2], of which `valid` [N, 4] count."""
    # An azimuth is only known up to its sign, so take the one that lies nearer.
    aligned = torch.where((neighbours * azimuth[:, None]).sum(-1, keepdim=True) < 0, -neighbours, neighbours)
    deviations = (aligned - azimuth[:, None]) * valid[..., None]
    return deviations.mT @ deviations / 3


def anisotropy(covariance: Tensor) -> Tensor:
    """[N, 2, 2] to [N, 2]: at twice the major axis's angle, of length (1 - k) / (1 + k) for eigenvalue ratio k."""
    a, b, d = covariance[:, 0, 0], covariance[:, 0, 1], covariance[:, 1, 1]
    return torch.stack([a - d, 2 * b], 1) / (a + d + 1e-12)[:, None]
