"""Find the confidence under which a model's outlines are mostly bad, from degraded copies of scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import prostateseg
from prostateseg.evaluation.metrics import compare
from prostateseg.geometry.grids import affine_of, image_on
from prostateseg.inference.settings import Quality
from prostateseg.networks.model_file import Comparison
from training.augmentation.degradations import DEGRADATIONS, Anatomy
from training.data.checks import Outlined

BAD_DICE, GOOD_DICE = 0.80, 0.88
FEWEST_TRIALS = 3
"""Bad ones, and good ones, from which a threshold may be set."""


@dataclass(frozen=True)
class Trial:
    case: str
    degradation: str
    strength: float
    dice: float
    confidence: float
    comparison: Comparison
    presence: float
    flagged: bool


def trials(outlined: Outlined, model: Path, quality: Quality, copies: int, seed: int) -> Iterator[Trial]:
    """Forced, so that a scan that would be refused counts as flagged."""
    random, image = np.random.default_rng(seed), outlined.scan.image
    voxels = sitk.GetArrayFromImage(image).astype(np.float32)
    gland = sitk.GetArrayViewFromImage(outlined.mask) > 0
    anatomy = Anatomy(
        np.array(image.GetSpacing()[::-1]), np.argwhere(gland).mean(axis=0), voxels[gland].mean()
    )
    for copy in range(copies):
        degrade = DEGRADATIONS[(seed + copy) % len(DEGRADATIONS)]
        strength = round((copy + random.random()) / copies, 3)
        degraded = image_on(degrade(voxels, anatomy, strength, random).astype(np.float32), affine_of(image))
        result = prostateseg.segment(
            degraded, model=model, modality=outlined.scan.modality, quality=quality, force=True
        )
        yield Trial(
            outlined.pair.name,
            degrade.__name__,
            strength,
            round(compare(result.mask, outlined.mask).dice, 4),
            round(result.confidence, 4),
            result.prediction.comparison,
            round(result.prediction.presence, 4),
            bool(result.review),
        )


def bad_and_good(tried: Sequence[Trial]) -> tuple[list[Trial], list[Trial]]:
    return [one for one in tried if one.dice < BAD_DICE], [one for one in tried if one.dice > GOOD_DICE]


def best_threshold(tried: Sequence[Trial]) -> float | None:
    """The middle of the range with the fewest misses and false alarms, each as a share of its side."""
    bad, good = (np.array([one.confidence for one in side]) for side in bad_and_good(tried))
    if min(len(bad), len(good)) < FEWEST_TRIALS:
        return None
    thresholds = np.linspace(0.5, 1, 501)[:, None]
    errors = (bad >= thresholds).sum(axis=1) * len(good) + (good < thresholds).sum(axis=1) * len(bad)
    return round(float(np.median(thresholds[errors == errors.min()])), 3)
