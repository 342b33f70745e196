"""Whether a gland runs past the edge of what the scan shows."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prostateseg.geometry.grids import directions_of, transformed
from prostateseg.inference.prediction import Prediction

CUT_SHARE = 0.3
"""A gland is cut off if, at the scan's edge, it still has this share of its largest cross-section."""
BLANK_SHARE = 0.2
"""Lower, because a blank's edge is seldom square to the axes, and the outline shies away from it."""
BEYOND_MM = np.arange(3.0, 60, 2)
"""Where a blank is looked for: from past the edge's blur to past a bladder, which can be as black."""
FLAT = {"mr": 0.004, "trus": 0.02}
"""Of the scan's range of values. Far from a coil MR is dim, and an ultrasound's black may be noisy."""
BLACK, GREY = 0.05, 0.3
"""Of that range too."""


def is_cut_off(prediction: Prediction) -> bool:
    """By the scan's box, or by a blank within it: the side of a fan, lost frames, a turned scan's padding."""
    gland, outside = prediction.gland, ~prediction.within
    for axis, step in itertools.product(range(3), (1, -1)):
        planes, beyond = (np.moveaxis(one, axis, 0)[::step] for one in (gland, outside))
        largest = planes.sum(axis=(1, 2)).max()
        if (planes[:-1] & beyond[1:]).sum() > CUT_SHARE * largest:
            return True
        if (axis, step) == (1, 1):  # backwards lies the probe, which is blank
            continue
        if _blank_lines(prediction, planes, axis, step) > BLANK_SHARE * largest:
            return True
    return False


def _blank_lines(prediction: Prediction, planes: NDArray[np.bool_], axis: int, step: int) -> int:
    """How many lines through `planes` show nothing once they leave the gland, though the scan goes on."""
    lines = np.argwhere(planes.any(axis=0))
    from_end = planes[::-1].argmax(axis=0)[tuple(lines.T)]
    exits = np.insert(lines, axis, len(planes) - 1 - from_end if step > 0 else from_end, axis=1)
    onwards = BEYOND_MM[:, None, None] * step * directions_of(prediction.grid)[:, 2 - axis]
    to_scan = np.asarray(np.linalg.inv(prediction.scan.affine), float)
    indices = transformed(to_scan, transformed(prediction.grid, exits[:, ::-1]) + onwards).round().astype(int)
    nearest = indices.clip(0, prediction.scan.size - 1)
    shown = (indices == nearest).all(axis=-1)
    voxels = np.from_dlpack(prediction.scan.voxels)
    values = voxels.T[tuple(np.moveaxis(nearest, -1, 0))]
    brightest = values.max(axis=0, where=shown, initial=0)
    is_flat = brightest - values.min(axis=0, where=shown, initial=np.inf) < FLAT[prediction.modality]
    is_blank = is_flat & (shown.sum(axis=0) > 2)
    if prediction.modality == "trus" and (brightest[is_blank] > GREY).any():
        is_blank &= (brightest < GREY) | (brightest > _weakest_echo(voxels) + FLAT["trus"])
    return int(is_blank.sum())


def _weakest_echo(voxels: NDArray[Any]) -> float:
    """A high gain lifts urine and shadows to an even grey. Unlike a grey blank, no tissue is darker."""
    return float(np.percentile(voxels[voxels > BLACK], 6))
