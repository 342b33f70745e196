"""Draw a prediction as a mask on a grid that covers the scan."""

from __future__ import annotations

import numpy as np
import SimpleITK as sitk

from prostateseg.inference.geometry import corners, shifted, subdivided
from prostateseg.inference.prediction import Prediction
from prostateseg.inference.solid import one_solid
from prostateseg.scans.grids import affine_of, image_on, transformed

FINE_MM = 1.25


def fine_factors(scan: sitk.Image) -> tuple[int, ...]:
    """What divides each of the scan's axes to `FINE_MM` or less."""
    return tuple(max(1, int(np.ceil(spacing / FINE_MM - 1e-6))) for spacing in scan.GetSpacing())


def draw_mask(prediction: Prediction, scan: sitk.Image, factors: tuple[int, ...] = (1, 1, 1)) -> sitk.Image:
    """0 and 1 on the scan's grid, each axis subdivided by its factor. Only the gland's box is resampled."""
    grid, size = subdivided(affine_of(scan), factors), np.multiply(scan.GetSize(), factors)
    mask = sitk.Image(size.tolist(), sitk.sitkUInt8)
    mask.SetOrigin(grid[:3, 3].tolist())
    mask.SetSpacing(np.divide(scan.GetSpacing(), factors).tolist())
    mask.SetDirection(scan.GetDirection())

    first, stop = np.zeros(3, dtype=int), size
    boxes = (
        (prediction.grid, prediction.probability.shape[::-1]),
        (prediction.scan.affine, tuple(prediction.scan.size)),
    )
    for box_grid, box_size in boxes:
        reach = transformed(
            np.linalg.inv(grid) @ box_grid, corners(np.full(3, -0.5), np.subtract(box_size, 0.5))
        )
        first = np.maximum(first, np.ceil(reach.min(axis=0)).astype(int))
        stop = np.minimum(stop, np.ceil(reach.max(axis=0)).astype(int))
    if (stop <= first).any():
        return mask
    probability = sitk.Resample(
        image_on(prediction.probability, prediction.grid),
        size=(stop - first).tolist(),
        outputOrigin=shifted(grid, first)[:3, 3].tolist(),
        outputSpacing=mask.GetSpacing(),
        outputDirection=mask.GetDirection(),
    )
    gland = one_solid(sitk.GetArrayViewFromImage(probability) > 0.5)
    mask[tuple(map(slice, first.tolist(), stop.tolist()))] = sitk.GetImageFromArray(gland.view(np.uint8))
    return mask
