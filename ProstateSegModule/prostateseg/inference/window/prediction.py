"""Find the gland, and outline it in a window that is large enough."""

from __future__ import annotations

import torch

from prostateseg.geometry.grids import Axes, Point, nearest_anatomical_axes, subdivided
from prostateseg.geometry.morphology import largest_piece
from prostateseg.inference.orientation.choice import find_gland_and_axes
from prostateseg.inference.prediction import Prediction
from prostateseg.inference.predictor import Predictor
from prostateseg.inference.sampling import TensorImage, sample, to_array
from prostateseg.inference.settings import Preset
from prostateseg.inference.window.locating import Detection, find_gland
from prostateseg.inference.window.nre import interleaved, shifted_grids

MOST_ZOOM = 2.5


def predict_window(
    predictor: Predictor, image: TensorImage, preset: Preset, factors: tuple[int, ...], axes: Axes | None
) -> Prediction:
    if axes is None and predictor.model.orientation:
        detection, axes = find_gland_and_axes(predictor, predictor.model.orientation, image)
    else:
        axes = nearest_anatomical_axes(image.affine) if axes is None else axes
        detection = find_gland(predictor, image, axes)
    zoom = detection.zoom
    # Beside a better network, the locator is only a check, for which its last look will do.
    is_a_check = (
        preset.mirror is None and len({type(network) for network, _ in predictor.members(preset)}) > 1
    )
    located = detection if is_a_check else None
    while True:
        prediction = _predict_at(
            predictor, image, detection.centre_lps_mm, axes * zoom, preset, factors, located
        )
        gland, zoom, located = largest_piece(prediction.gland), zoom * 1.25, None
        if gland.sum() == gland[1:-1, 1:-1, 1:-1].sum() or zoom > MOST_ZOOM:
            return prediction


def _predict_at(
    predictor: Predictor,
    image: TensorImage,
    centre: Point,
    axes: Axes,
    preset: Preset,
    factors: tuple[int, ...],
    located: Detection | None,
) -> Prediction:
    grids = [predictor.model.window.placed(centre, axes * zoom) for zoom in preset.zooms]
    answers = [
        predictor(image, shifted_grids(grid, factors), preset, located.probability if located else None)
        for grid in grids
    ]
    fine = subdivided(grids[0], factors)
    members = interleaved(answers[0].gland, factors)
    within = to_array(interleaved(answers[0].within[None], factors)[0])
    for grid, answer in zip(grids[1:], answers[1:], strict=True):
        zoomed = [TensorImage(one, subdivided(grid, factors)) for one in interleaved(answer.gland, factors)]
        members = torch.cat([members, *(sample(one, fine, within.shape[::-1])[0][None] for one in zoomed)])
    architectures = tuple(type(network) for network, _ in predictor.members(preset)) * len(grids)
    return Prediction.from_members(
        predictor.model.modality,
        members,
        architectures,
        within,
        fine,
        (located or answers[0]).presence,
        image,
        factors,
    )
