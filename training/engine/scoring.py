"""Score models through the product's own inference, and set them side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, fields
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.stats import wilcoxon

import prostateseg
from prostateseg.anatomy.segmentation import Modality
from prostateseg.evaluation.metrics import Scores, compare
from prostateseg.evaluation.study import spread
from prostateseg.files.markdown import markdown_table
from prostateseg.files.summary import write_summary
from prostateseg.inference.quality.review import shows_a_gland
from prostateseg.scans.scan import Scan
from training.data.checks import read_pairs
from training.data.datasets import Pair

Segmenter = Callable[[Scan], sitk.Image]
ScoresByModel = Mapping[str, Sequence[Scores]]
DECIMALS = 4
"""Of a saved score. The tests see no more, or rounding errors would count as differences."""


def with_model(path: Path | None, modality: Modality) -> Segmenter:
    """None is the bundled model. A scan in which it sees no prostate is refused in use, so it scores 0."""

    def segmenter(scan: Scan) -> sitk.Image:
        result = prostateseg.segment(scan, model=path, modality=modality, force=True)
        return result.mask * int(shows_a_gland(result.prediction))

    return segmenter


def score(
    segmenters: Mapping[str, Segmenter], pairs: Sequence[Pair], label: str | None = None
) -> ScoresByModel:
    scores: dict[str, list[Scores]] = {name: [] for name in segmenters}
    for outlined in read_pairs(pairs, label):
        for name, segmenter in segmenters.items():
            scores[name].append(compare(segmenter(outlined.scan), outlined.mask))
    return scores


def comparison(scores: ScoresByModel) -> str:
    """Like Pellicer-Valero's Table 5. Each p is Wilcoxon's signed-rank test against the first row."""
    measures = {"Dice": 3, "HD95 (mm)": 2, "ABD (mm)": 2}
    baseline = np.array([astuple(case) for case in next(iter(scores.values()))])
    rows = []
    for name, cases in scores.items():
        summary, values = spread(cases), np.array([astuple(case) for case in cases])
        row = [name]
        for column, digits in enumerate(measures.values()):
            figures = (astuple(kind)[column] for kind in (summary.mean, summary.median, summary.worst))
            row.append(" / ".join(f"{figure:.{digits}f}" for figure in figures))
            ours, theirs = (one[:, column].clip(max=1e6).round(DECIMALS) for one in (values, baseline))
            differences = np.nan_to_num(ours - theirs).round(DECIMALS)
            row.append(_p_value(differences[differences != 0].tolist()))
        rows.append(row)
    headings = [heading for measure in measures for heading in (measure, "p")]
    return markdown_table(["Mean / median / worst", *headings], rows)


def _p_value(differences: list[float]) -> str:
    if len(differences) < 2:
        return ""
    p = wilcoxon(differences).pvalue
    return f"{p:.3f}" if p >= 0.001 else "< 0.001"


def write_scores(path: Path, pairs: Sequence[Pair], scores: ScoresByModel) -> None:
    rows = [
        {"model": name, "case": pair.name}
        | {key: round(value, DECIMALS) for key, value in asdict(case).items()}
        for name, cases in scores.items()
        for pair, case in zip(pairs, cases, strict=True)
    ]
    write_summary(path, ["model", "case", *(field.name for field in fields(Scores))], rows)
