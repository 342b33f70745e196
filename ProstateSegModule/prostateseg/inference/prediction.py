"""What a model makes of a scan: one probability of gland, and what it was averaged from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from prostateseg.anatomy.segmentation import Modality
from prostateseg.geometry.grids import Affine, Point, shifted, transformed
from prostateseg.geometry.morphology import bounding_box, largest_piece
from prostateseg.inference.sampling import TensorImage, to_array
from prostateseg.inference.window.nre import without_ripple
from prostateseg.networks.model_file import Comparison

MARGIN_VOXELS = 6
SUREST = 1e-4


@dataclass(frozen=True)
class Prediction:
    """Arrays are (z, y, x) on `grid`: the part of NRE's grid that holds the gland, along anatomical axes."""

    modality: Modality
    probability: NDArray[np.float32]
    members: NDArray[np.float32]
    """One probability for each checkpoint, mirroring and zoom, along a first axis."""
    architectures: tuple[type, ...]
    """Of each member's network."""
    within: NDArray[np.bool_]
    """Where the scan is."""
    grid: Affine
    presence: float
    """The belief that the scan shows a prostate, in the kind of image that the model knows."""
    scan: TensorImage
    """As the network was shown it: blurred, and without its padding."""

    @classmethod
    def from_members(
        cls,
        modality: Modality,
        members: Tensor,
        architectures: tuple[type, ...],
        within: NDArray[np.bool_],
        grid: Affine,
        presence: float,
        scan: TensorImage,
        shifts: tuple[int, ...] = (1, 1, 1),
    ) -> Prediction:
        """Averaged, and cropped to the largest piece. `shifts` are NRE's, along x, y and z.

        Where two members are sure and disagree, their mean probability is a flat half, whose outline is
        ragged. Their mean logit still has a slope.
        """
        probability = to_array(without_ripple(members.logit(SUREST).mean(dim=0), shifts).sigmoid_())
        gland = largest_piece((probability > 0.5) & within)
        box = bounding_box(gland if gland.any() else ~gland, MARGIN_VOXELS)
        return cls(
            modality,
            probability[box],
            to_array(members[(slice(None), *box)]),
            architectures,
            within[box],
            shifted(grid, [side.start for side in box[::-1]]),
            presence,
            scan.to(torch.device("cpu")),
        )

    @property
    def comparison(self) -> Comparison:
        return "mixed" if len(set(self.architectures)) > 1 else "alike"

    @property
    def gland(self) -> NDArray[np.bool_]:
        return (self.probability > 0.5) & self.within

    @property
    def volume_ml(self) -> float:
        return float(self.gland.sum() * abs(np.linalg.det(self.grid)) / 1000)

    @property
    def centre_lps_mm(self) -> Point:
        """Of a gland that is not empty."""
        return transformed(self.grid, np.argwhere(self.gland).mean(axis=0)[::-1])
