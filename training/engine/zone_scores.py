"""Score zone models through the product's own inference."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from prostateseg.anatomy.segmentation import Segmentation
from prostateseg.anatomy.structures import ZONES
from prostateseg.evaluation.metrics import Scores, compare
from prostateseg.inference.predictor import Predictor
from prostateseg.inference.zones import find_zones, load_zone_model
from prostateseg.networks.model_file import Comparison, Model
from training.data.checks import Outlined, read_pairs
from training.engine.assessment import Baseline, Fold
from training.engine.scoring import comparison, write_scores
from training.engine.verdict import verdict


def score_zones(predictor: Predictor, outlined: Outlined, outline: Segmentation) -> dict[str, Scores]:
    """Of the zones within an outline, by their names."""
    zones = find_zones(predictor, outlined.scan.image, outline.gland.mask).divide(outline).zones
    return {
        role.name: compare(zone.mask, outlined.mask == value)
        for value, (role, zone) in enumerate(zip(ZONES, zones, strict=True), 1)
    }


def assess_zones(
    folds: Sequence[Fold], baseline: Baseline | None, label: str | None, scores_file: Path
) -> dict[Comparison, float]:
    """Prints the scores within the labels' own gland, and the verdict. A zone model has no review."""
    scores: dict[str, dict[str, list[Scores]]] = {role.name: {} for role in ZONES}
    for model, held_out in folds:
        predictors = {"This model": ready(model)}
        if baseline:
            predictors[f"{baseline.name.capitalize()} model"] = load_zone_model(baseline.path)
        for outlined in read_pairs(held_out, label):
            for name, predictor in predictors.items():
                for zone, found in score_zones(predictor, outlined, outlined.segmentation).items():
                    scores[zone].setdefault(f"{name}, {zone.lower()}", []).append(found)
    pairs = [pair for fold in folds for pair in fold.held_out]
    write_scores(
        scores_file, pairs, {name: cases for rows in scores.values() for name, cases in rows.items()}
    )
    print(f"\nOn {len(pairs)} held-out scans, within their labels' gland (by case in {scores_file}):\n")
    print(*map(comparison, scores.values()), sep="\n\n", end="\n\n")
    if baseline:
        ours, theirs = np.mean(
            [[[one.dice for one in row] for row in rows.values()] for rows in scores.values()], 0
        )
        print(
            verdict([pair.patient for pair in pairs], list(ours), list(theirs), f"the {baseline.name} model")
        )
    return {}


def ready(model: Model) -> Predictor:
    """On a copy, since a predictor takes its networks over."""
    return Predictor(copy.deepcopy(model), torch.device("cpu"))
