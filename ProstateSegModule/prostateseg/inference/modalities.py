"""Which modality's model to believe, when no header says."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from prostateseg.inference.geometry import Axes, nearest_anatomical_axes
from prostateseg.inference.orientation import TURNS
from prostateseg.inference.prediction import Prediction
from prostateseg.inference.predictor import bundled_model_path, load_predictor
from prostateseg.inference.result import Result
from prostateseg.inference.review import LEAST_RECOGNISED, WELL_RECOGNISED
from prostateseg.scans.grids import transformed
from prostateseg.scans.modality import could_be_ultrasound
from prostateseg.scans.scan import Modality, Scan

KINDS = {"mr": "T2-weighted MR", "trus": "3D transrectal ultrasound"}
LEAST_ML = 3.0
CHECK = "Check the modality and the outline."


def modalities_to_try(scan: Scan) -> Iterator[Modality]:
    """A guess from the image can be wrong, so the other model may get a turn.

    The ultrasound model is easily fooled by MR, so it gets none on a scan that is plainly MR.
    """
    yield scan.modality
    if scan.modality == "trus":
        yield "mr"
    elif could_be_ultrasound(scan.image):
        yield "trus"


def first_convincing(attempts: Iterator[Result]) -> tuple[Result, str | None]:
    """With a reason to doubt its modality. The second attempt is made only if the first does not convince."""
    first = next(attempts)
    mistaken = shows_a_gland(first) and _is_mr_taken_for_ultrasound(first)
    if shows_a_gland(first) and not mistaken:
        return first, None
    if second := next(filter(shows_a_gland, attempts), None):
        return second, (
            f"The scan looked like {KINDS[first.modality]}, but it suits the model for "
            f"{KINDS[second.modality]}, which outlined it. {CHECK}"
        )
    return (
        first,
        f"It was outlined as ultrasound, but looks like {KINDS['mr']}. {CHECK}" if mistaken else None,
    )


def shows_a_gland(result: Result) -> bool:
    return result.prediction.recognised >= LEAST_RECOGNISED and result.prediction.volume_ml >= LEAST_ML


def recognised_as_mr(prediction: Prediction, axes: Axes) -> float:
    """The bundled MR model's belief, from one look at a gland that another model has found."""
    predictor = load_predictor(bundled_model_path("mr"), "cpu")
    centre = transformed(prediction.grid, np.argwhere(prediction.gland).mean(axis=0)[::-1])
    return float(predictor(prediction.scan, [predictor.model.window.placed(centre, axes)]).recognised)


def _is_mr_taken_for_ultrasound(result: Result) -> bool:
    """The ultrasound model cannot be the judge: it must accept other scanners, and so accepts much MR."""
    scan, prediction = result.scan, result.prediction
    if result.modality == "mr" or (scan.modality, scan.modality_source) == ("trus", "header"):
        return False
    header = nearest_anatomical_axes(prediction.scan.affine)
    # If the texture is MR's too, the header's axes may be what is wrong.
    turns = TURNS[::2] if scan.modality == "mr" else TURNS[:1]
    return any(recognised_as_mr(prediction, header @ turn) >= WELL_RECOGNISED for turn in turns)
