import re

import numpy as np
import pytest
import SimpleITK as sitk

import prostateseg
from prostateseg.inference.prediction import Prediction
from prostateseg.inference.quality.review import confidence
from Testing.inference.overlap import dice, gland_box, read_case, with_voxels


def test_a_gland_cut_off_by_the_scan_is_named(t2):
    slices = gland_box(t2.label, 0)[2]
    result = prostateseg.segment(t2.image[:, :, : (slices.start + slices.stop) // 2 + 2], force=True)
    assert any("cut off" in reason for reason in result.review)


def test_a_gland_cut_off_by_padding_is_named_too(t2):
    voxels = sitk.GetArrayFromImage(t2.image)
    voxels[..., gland_box(t2.label, 0)[0].stop - 20 :] = 0
    result = prostateseg.segment(with_voxels(voxels, t2.image), force=True)
    assert any("cut off" in reason for reason in result.review)


def test_dim_tissue_far_from_an_endorectal_coil_is_not_taken_for_the_scans_edge(data):
    assert prostateseg.segment(read_case(data, "12")[0]).review == []


@pytest.mark.parametrize("quality", ["fast", "standard", "best"])
def test_the_least_certain_validation_patient_is_not_flagged_at_any_quality(data, quality):
    result = prostateseg.segment(read_case(data, "07")[0], quality=quality)
    assert (result.prediction.comparison, result.review) == ("alike" if quality == "fast" else "mixed", [])


def test_one_threshold_suits_a_mixed_ensemble_with_or_without_mirrors_and_zooms(t2):
    standard, best = t2.result, prostateseg.segment(t2.image, quality="best")
    assert dice(best.mask, standard.mask) > 0.95
    dense, stacked = standard.prediction.architectures
    assert best.prediction.architectures == (dense, dense, stacked, stacked) * 3
    assert len(best.prediction.members) == 12
    assert best.confidence == pytest.approx(standard.confidence, abs=0.01)


@pytest.mark.parametrize(("architectures", "expected"), [((int, int, str, str), 0.5), ((int,) * 4, 2 / 3)])
def test_a_network_that_agrees_with_itself_adds_no_confidence_to_a_mixed_ensemble(architectures, expected):
    members = np.float32([[1, 1, 0], [1, 1, 0], [0, 1, 1], [0, 1, 1]]).reshape(4, 1, 1, 3)
    within = np.ones((1, 1, 3), bool)
    prediction = Prediction("mr", members.mean(axis=0), members, architectures, within, np.eye(4), 1.0, None)
    assert confidence(prediction) == pytest.approx(expected)


def test_low_confidence_names_the_damaged_slices(t2):
    voxels = sitk.GetArrayFromImage(t2.image).astype(np.float32)
    voxels[10:17] = np.random.default_rng(0).permutation(voxels[10:17].ravel()).reshape(7, 320, 320)
    result = prostateseg.segment(with_voxels(voxels, t2.image), force=True)
    assert result.confidence < t2.result.confidence
    (named,) = re.findall(r"Check slices? (.*) of 20", " ".join(result.review))
    assert any(10 <= int(number) <= 18 for number in re.findall(r"\d+", named))
