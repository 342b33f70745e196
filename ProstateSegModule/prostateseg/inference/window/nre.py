"""Neural Resolution Enhancement (Pellicer-Valero, section 2.9).

The image is sampled several times, each a fraction of a voxel further on. The network sees each sampling at
the resolution that it was trained for, and its answers are interleaved into one finer grid.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from prostateseg.geometry.grids import Affine, shifted


def shifted_grids(grid: Affine, factors: Sequence[int]) -> list[Affine]:
    """Between them they hold the voxels of `subdivided(grid, factors)`. Factors are along x, y and z."""
    offsets = [(np.arange(factor) + 0.5) / factor - 0.5 for factor in factors]
    return [shifted(grid, offset) for offset in itertools.product(*offsets)]


def interleaved(windows: Tensor, factors: Sequence[int]) -> Tensor:
    """(N, windows, z, y, x), in the order of `shifted_grids`, to (N, finer z, finer y, finer x)."""
    count, _, z, y, x = windows.shape
    by_shift = windows.reshape(count, *factors, z, y, x)
    return by_shift.permute(0, 4, 3, 5, 2, 6, 1).reshape(
        count, z * factors[2], y * factors[1], x * factors[0]
    )


def without_ripple(logits: Tensor, factors: Sequence[int]) -> Tensor:
    """Average interleaved logits, (z, y, x), over one of the window's voxels, which holds each shift once.

    A network favours some shifts over others. Where it is unsure, as at the apex, that would leave a comb.
    """
    for factor in factors:
        if factor > 1:
            places = torch.arange(logits.shape[-1], device=logits.device)
            weights = ((factor + 1) / 2 - (places - places[:, None]).abs()).clamp(0, 1)
            logits = logits @ (weights / weights.sum(dim=0))
        logits = logits.movedim(-1, 0)
    return logits
