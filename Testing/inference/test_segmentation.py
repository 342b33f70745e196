import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy import ndimage

import prostateseg
from prostateseg.errors import Refusal, UnsuitableScan, UnusableModel
from prostateseg.inference import running
from prostateseg.inference.predictor import bundled_model_path
from prostateseg.networks.model_file import model_bytes, read_model
from Testing.inference.overlap import dice, gland_box, read_case, with_voxels
from training.data.splits import VALIDATION_PATIENTS


def test_the_validation_patients_agree_with_the_experts(data):
    cases = [read_case(data, name[-2:]) for name in VALIDATION_PATIENTS.read_text().split()]
    scores = [dice(prostateseg.segment(image).mask, label) for image, label in cases]
    assert np.mean(scores) >= 0.91
    assert min(scores) > 0.8


def test_both_masks_are_one_solid_piece_over_the_whole_scan(t2):
    mask, fine = t2.result.mask, t2.result.fine_mask
    assert mask.IsSameImageGeometryAs(t2.image)
    assert fine.GetSize() == (320, 320, 60)
    for corner, fine_corner in (((-0.5,) * 3,) * 2, ((319.5, 319.5, 19.5), (319.5, 319.5, 59.5))):
        assert fine.TransformContinuousIndexToPhysicalPoint(fine_corner) == pytest.approx(
            t2.image.TransformContinuousIndexToPhysicalPoint(corner)
        )
    for image in (mask, fine):
        voxels = sitk.GetArrayFromImage(image)
        assert set(np.unique(voxels)) == {0, 1}
        assert ndimage.label(voxels)[1] == ndimage.label(1 - voxels)[1] == 1
    assert t2.result.volume_ml == pytest.approx(43.9, rel=0.2)
    assert t2.result.review == []


def test_a_gland_larger_than_the_window_is_not_cut_off(data):
    image, label = read_case(data, "14")
    for each in (image, label):
        each.SetSpacing(np.multiply(each.GetSpacing(), 1.7).tolist())
    result = prostateseg.segment(image)
    assert dice(result.mask, label) > 0.87
    assert result.measurements.length_mm > 90
    assert any("unusually large" in reason for reason in result.review)


def test_the_three_planes_of_one_patient_agree(data):
    results = [
        prostateseg.segment(path) for path in sorted((data / "as-published/three-planes").glob("*.nrrd"))
    ]
    assert len(results) == 3
    for index, result in enumerate(results):
        assert dice(result.fine_mask, results[index - 1].fine_mask) > 0.85


def beside_the_gland(t2):
    return t2.image[: gland_box(t2.label, 5)[0].start]


def upside_down(t2):
    return with_voxels(sitk.GetArrayFromImage(t2.image)[:, ::-1].copy(), t2.image)


def blobs(t2):
    noise = np.random.default_rng(0).normal(size=t2.image.GetSize()[::-1])
    return with_voxels(ndimage.gaussian_filter(noise, (1.5, 8, 8)), t2.image)


@pytest.mark.parametrize("make", [beside_the_gland, upside_down, blobs])
def test_an_image_with_no_recognisable_gland_is_refused(t2, make):
    with pytest.raises(UnsuitableScan, match="`force`"):
        prostateseg.segment(make(t2))


def test_a_model_without_a_presence_head_gets_the_bundled_ones_check(t2, tmp_path):
    bundled, path = read_model(bundled_model_path("mr")), tmp_path / "stacked.safetensors"
    path.write_bytes(model_bytes(replace(bundled, networks=bundled.networks[:1])))
    assert dice(prostateseg.segment(t2.image, model=path, quality="fast").mask, t2.label) > 0.87
    feet_first = with_voxels(sitk.GetArrayFromImage(t2.image)[::-1].copy(), t2.image)
    with pytest.raises(UnsuitableScan, match="wrong orientation"):
        prostateseg.segment(feet_first, model=path, quality="fast")


def test_a_forced_result_is_always_marked_for_review(t2):
    result = prostateseg.segment(upside_down(t2), force=True)
    assert result.review[0].startswith("Segmented anyway")
    assert result.mask.IsSameImageGeometryAs(t2.image)


def test_a_model_for_another_modality_is_refused(phantom):
    with pytest.raises(UnusableModel, match="model for T2-weighted MR"):
        prostateseg.segment(phantom.image, modality="trus", model=bundled_model_path("mr"))


@pytest.mark.parametrize(
    "setting",
    [{"nre": 0}, {"nre": 2.5}, {"nre": (8, 8, 8)}, {"nre": (1, 1)}, {"quality": "top"}, {"modality": "ct"}],
)
def test_a_bad_setting_is_quoted_back(phantom, setting):
    with pytest.raises(Refusal) as refusal:
        prostateseg.segment(phantom.image, **setting)
    assert repr(*setting.values()) in str(refusal.value)


def test_the_fast_quality_finds_the_same_gland(t2):
    assert dice(prostateseg.segment(t2.image, quality="fast").mask, t2.result.mask) > 0.95


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (torch.cuda.OutOfMemoryError(), "ran out of memory"),
        (
            RuntimeError("CUDA error: no kernel image\nis available"),
            "failed (CUDA error: no kernel image is available)",
        ),
        (FloatingPointError("not a number"), "failed (not a number)"),
    ],
)
def test_a_gpu_that_fails_hands_over_to_the_cpu_and_says_why(phantom, monkeypatch, error, said):
    load = running.load_predictor

    def failing(path, device):
        if device == "cuda":
            raise error
        return load(path, device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(running, "load_predictor", failing)
    result = prostateseg.segment(phantom.image, quality="fast")
    assert (result.device, result.notes) == ("cpu", [f"The GPU {said}, so the CPU did the work."])
    assert dice(result.mask, phantom.mask) > 0.8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu(phantom):
    on_gpu, on_cpu = (prostateseg.segment(phantom.image, device=device) for device in ("cuda", "cpu"))
    assert on_gpu.device == "cuda"
    assert dice(on_gpu.fine_mask, on_cpu.fine_mask) > 0.995


def test_importing_the_package_loads_no_torch():
    script = "import sys, prostateseg.inference.settings; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=Path(prostateseg.__file__).parents[1], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's torch uses libgomp")
def test_the_python_call_keeps_threads_from_spinning_and_leaves_the_environment_alone():
    script = "import os, prostateseg; prostateseg.segment; assert 'GOMP_SPINCOUNT' not in os.environ"
    environment = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(prostateseg.__file__).parents[1],
        env=environment | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "GOMP_SPINCOUNT = '2000'" in process.stderr
