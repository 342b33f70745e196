"""Score a run's models on the patients that each left out, and calibrate the review on them."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from prostateseg.evaluation.metrics import MISSED, Scores
from prostateseg.inference.settings import Quality
from prostateseg.networks.model_file import Comparison, Model
from training.data.checks import read_pairs
from training.data.datasets import Pair
from training.engine.calibration import Trial, best_threshold, trials
from training.engine.scoring import comparison, score, with_model, write_scores
from training.engine.scripts import write_model
from training.engine.verdict import verdict

CALIBRATION_TRIALS = 112
FEWEST_TO_CALIBRATE = 3


class Fold(NamedTuple):
    model: Model
    held_out: Sequence[Pair]


class Baseline(NamedTuple):
    name: str
    path: Path


def assess(
    folds: Sequence[Fold], baseline: Baseline | None, label: str | None, scores_file: Path
) -> dict[Comparison, float]:
    """Prints the scores and the verdict. Returns the review thresholds, if there are scans enough for any."""
    pairs, modality = [pair for fold in folds for pair in fold.held_out], folds[0].model.modality
    qualities: list[Quality] = (
        ["standard", "fast"] if len(set(map(type, folds[0].model.networks))) > 1 else ["standard"]
    )
    tried: dict[Quality, list[Trial]] = {one: [] for one in qualities if len(pairs) >= FEWEST_TO_CALIBRATE}
    ours: list[Scores] = []
    with tempfile.TemporaryDirectory() as folder:
        for number, (model, held_out) in enumerate(folds):
            write_model(model, path := Path(folder, f"fold-{number}.safetensors"))
            ours += score({"": with_model(path, modality)}, held_out, label)[""]
            for outlined in read_pairs(held_out, label):
                for quality, so_far in tried.items():
                    so_far += trials(
                        outlined, path, quality, math.ceil(CALIBRATION_TRIALS / len(pairs)), len(so_far)
                    )
    scores: dict[str, Sequence[Scores]] = {"This model": ours}
    if baseline:
        scores |= score(
            {f"{baseline.name.capitalize()} model": with_model(baseline.path, modality)}, pairs, label
        )
    write_scores(scores_file, pairs, scores)
    how = f"scans, cross-validated in {len(folds)} folds" if folds[1:] else "held-out scans"
    print(f"\nOn {len(pairs)} {how} (by case in {scores_file}):\n\n{comparison(scores)}\n")
    for name, cases in scores.items():
        if missed := cases.count(MISSED):
            print(f"{name} finds no prostate in {missed} of them, which score 0.")
    thresholds = {
        so_far[0].comparison: least for so_far in tried.values() if (least := best_threshold(so_far))
    }
    print(
        "Its review is calibrated."
        if thresholds
        else "Its review is not calibrated: that takes more scans, or better outlines."
    )
    if baseline:
        new, old = ([case.dice for case in cases] for cases in scores.values())
        print(verdict([pair.patient for pair in pairs], new, old, f"the {baseline.name} model"))
    return thresholds
