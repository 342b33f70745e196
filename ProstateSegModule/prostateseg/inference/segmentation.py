"""The way of a scan, from the door to the result."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import SimpleITK as sitk
import torch

from prostateseg.errors import Refusal, UnsuitableScan, UnusableModel
from prostateseg.inference.modalities import (
    CHECK,
    KINDS,
    first_convincing,
    modalities_to_try,
    recognised_as_mr,
    shows_a_gland,
)
from prostateseg.inference.prediction import predict
from prostateseg.inference.predictor import bundled_model_path, load_predictor
from prostateseg.inference.result import Result
from prostateseg.inference.sampling import Volume
from prostateseg.inference.settings import PRESETS, Device, Nre, Preset, Quality, nre_factors
from prostateseg.networks.stacked_resnet import StackedResNet
from prostateseg.scans.grids import directions_of
from prostateseg.scans.reading import read_scan, scan_from_image
from prostateseg.scans.scan import Modality, Scan

FORCED = "Segmented anyway, so check the whole outline."
CHOOSE = "If the modality is wrong, set it with --modality (in Slicer, Modality)."
OVERRULE = "If it is a prostate scan all the same, use --force (in Slicer, Segment anyway)."


def segment(
    image: sitk.Image | Scan | str | os.PathLike[str],
    *,
    modality: Modality | None = None,
    model: str | os.PathLike[str] | None = None,
    device: Device = "auto",
    quality: Quality = "standard",
    nre: Nre = None,
    force: bool = False,
    series: str | None = None,
    frame: int | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> Result:
    """Outline the prostate in a scan: a SimpleITK image, a file or a DICOM folder.

    `modality` overrides what is recognised, and `model` the bundled model file. `nre` is a factor along the
    slices, or three: left to right, front to back and foot to head. `force` overrules the judgement that the
    image is no prostate scan. `series` chooses within a DICOM study, and `frame`, from 1, within a 4D image.
    `progress` is told the share done and the step under way. What cannot be done raises a `Refusal`.
    """
    _check_choice("modality", modality or "mr", Modality)
    _check_choice("device", device, Device)
    _check_choice("quality", quality, Quality)
    factors = nre_factors(nre)
    report = progress or (lambda share, step: None)
    report(0.0, "Reading the scan")
    if isinstance(image, sitk.Image):
        image = scan_from_image(image, frame=frame)
    elif not isinstance(image, Scan | str | os.PathLike):
        raise TypeError(f"A {type(image).__name__} has no geometry. Pass a SimpleITK image or a path.")
    scan = image if isinstance(image, Scan) else read_scan(image, series=series, frame=frame)
    if scan.doubts and not force:
        raise UnsuitableScan(f"{' '.join(scan.doubts)} {OVERRULE}")

    report(0.2, "Outlining the gland")
    certain = modality or (scan.modality if scan.modality_source == "header" else None)
    kinds = [certain] if certain else modalities_to_try(scan)
    paths = [Path(model)] if model is not None else map(bundled_model_path, kinds)
    result, doubt = first_convincing(
        _run(scan, path, device, PRESETS[quality], factors, certain) for path in paths
    )
    if not (doubt or certain) and result.modality != scan.modality:
        looks, made_for = KINDS[scan.modality], KINDS[result.modality]
        doubt = f"The scan looks like {looks}, but the model is for {made_for}. {CHECK}"
    cautions = [*(f"{FORCED} {doubt}" for doubt in scan.doubts), *filter(None, [doubt])]
    if not shows_a_gland(result):
        ground = (
            f"{scan.name} shows no prostate that the model for {KINDS[result.modality]} recognises. "
            "It may be another modality, sequence or body part, miss the gland, or have a wrong orientation "
            "or voxel size in its header."
        )
        if not force:
            choose = "" if certain or model is not None else f"{CHOOSE} "
            raise UnsuitableScan(f"{ground} {choose}{OVERRULE}")
        cautions.append(f"{FORCED} {ground}")
    report(1.0, "Done")
    return replace(result, cautions=tuple(cautions))


def warm_up(modality: Modality = "mr", device: Device = "auto") -> None:
    """Load a bundled model and run it once, so that the first scan is as quick as the next."""
    predictor = load_predictor(bundled_model_path(modality), "cpu" if device == "cpu" else _best_device())
    predictor(
        Volume(torch.rand(8, 8, 8, device=predictor.device), np.eye(4)), [np.eye(4)], PRESETS["standard"]
    )


def _run(
    scan: Scan,
    path: Path,
    device: Device,
    preset: Preset,
    factors: tuple[int, ...] | None,
    modality: Modality | None,
) -> Result:
    def run_on(chosen: str, *notes: str) -> Result:
        predictor = load_predictor(path, chosen)
        model = predictor.model
        if modality not in (None, model.modality):
            raise UnusableModel(
                f"{path.name} is a model for {KINDS[model.modality]}, but {scan.name} is {KINDS[modality]}. "
                "Choose another model, or correct the modality."
            )
        prediction = predict(
            predictor, scan.image, preset, factors or (model.nre if preset.nre else (1, 1, 1))
        )
        # A stacked ResNet would accept anything.
        if isinstance(model.networks[-1], StackedResNet) and prediction.gland.any():
            prediction = replace(
                prediction, recognised=recognised_as_mr(prediction, directions_of(prediction.grid))
            )
        return Result(scan, model.modality, prediction, chosen, list(notes))

    if device == "cpu":
        return run_on("cpu")
    if _best_device() == "cpu":
        return run_on("cpu", *["No usable GPU was found, so the CPU did the work."] * (device == "cuda"))
    try:
        return run_on("cuda")
    except RuntimeError as error:
        cause = "ran out of memory" if isinstance(error, torch.cuda.OutOfMemoryError) else "failed"
    return run_on("cpu", f"The GPU {cause}, so the CPU did the work.")


def _best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise Refusal(f"The {name} {value!r} is unknown. Choose one of: {', '.join(get_args(choices))}.")
