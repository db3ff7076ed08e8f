"""A belief about some numbers."""

from typing import NamedTuple

import numpy as np


class Gaussian(NamedTuple):
    mean: np.ndarray  # [K]
    covariance: np.ndarray  # [K, K]

    @property
    def sigma(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance).clip(min=0))

    def head(self, count: int) -> "Gaussian":
        """The marginal of the first `count` numbers."""
        return Gaussian(self.mean[:count], self.covariance[:count, :count])

    def plus(self, other: "Gaussian") -> "Gaussian":
        """The sum with an independent one, which may cover the first numbers alone."""
        rest = 0, len(self.mean) - len(other.mean)
        return Gaussian(self.mean + np.pad(other.mean, rest), self.covariance + np.pad(other.covariance, rest))

    def minus(self, other: "Gaussian") -> "Gaussian":
        return self.plus(other._replace(mean=-other.mean))

    def fused(self, other: "Gaussian") -> "Gaussian":
        """The Kalman update with a measurement of the same numbers."""
        gain = np.linalg.solve(self.covariance + other.covariance, self.covariance).T
        rest = np.eye(len(gain)) - gain
        covariance = rest @ self.covariance @ rest.T + gain @ other.covariance @ gain.T  # Joseph's form stays positive
        return Gaussian(self.mean + gain @ (other.mean - self.mean), covariance)

    def intersected(self, other: "Gaussian") -> "Gaussian":
        """Covariance intersection: a fusion that holds even if the two share their errors."""
        blends = [
            self._replace(covariance=self.covariance / share).fused(
                other._replace(covariance=other.covariance / (1 - share))
            )
            for share in (0.25, 0.5, 0.75)
        ]
        return min([self, other, *blends], key=lambda blend: np.linalg.slogdet(blend.covariance)[1])

    def given_zero(self, known: np.ndarray) -> "Gaussian":
        """What follows if the numbers that `known` [K] marks are zero."""
        gain = np.linalg.solve(self.covariance[known][:, known], self.covariance[known]).T
        mean = np.where(known, 0, self.mean - gain @ self.mean[known])
        return Gaussian(mean, self.covariance - gain @ self.covariance[known])

    def sigmas_from_zero(self) -> float:
        """The Mahalanobis distance."""
        return float(np.sqrt(self.mean @ np.linalg.solve(self.covariance, self.mean)))


def noise(sigmas: np.ndarray) -> Gaussian:
    """Independent numbers [K] around zero."""
    return Gaussian(np.zeros(len(sigmas)), np.diag(np.square(sigmas)))
