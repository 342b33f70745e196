from dataclasses import replace

import pytest

import prostateseg
from prostateseg.errors import UnsuitableScan
from prostateseg.inference import modality
from prostateseg.inference.orientation.candidates import TURNS
from prostateseg.inference.predictor import bundled_model_path
from prostateseg.inference.running import Run
from prostateseg.networks.model_file import read_model
from prostateseg.scans.reading import read_scan, scan_from_image
from Testing.inference.other_scans import about_the_gland, diffusion, with_a_void
from Testing.inference.overlap import dice, gland_box, read_case
from training.augmentation.ultrasound.changes import reordered
from training.ultrasound.phantoms import ultrasound_phantom


def test_ultrasound_that_is_guessed_to_be_mr_is_mended_and_marked_for_review(data):
    scan = read_scan(data / "trus/images/muregpro_068.nii.gz")
    result = prostateseg.segment(replace(scan, modality="mr"), quality="fast")
    assert result.modality == result.scan.modality == "trus"
    assert "Check the modality" in result.review[0]


@pytest.mark.parametrize("number", ["09", "33", "39"])
def test_a_tight_crop_of_mr_that_is_guessed_to_be_ultrasound_gets_the_mr_model(data, number):
    image, label = read_case(data, number)
    scan = replace(scan_from_image(image[gland_box(label, 6)]), modality="trus")
    result = prostateseg.segment(scan, quality="fast")
    assert result.modality == "mr"
    assert "modality" not in " ".join(result.review)
    assert dice(result.mask, label) > 0.85


@pytest.mark.parametrize(
    ("number", "margin_mm", "turn"),
    [("07", 6, 0), ("19", 6, 0), ("39", 6, 0), ("07", 12, 13), ("39", 12, 13), ("19", 40, 0)],
)
def test_mr_that_is_said_to_be_ultrasound_never_passes_in_silence(data, number, margin_mm, turn):
    image, label = read_case(data, number)
    crop = reordered(image[gland_box(label, margin_mm)], TURNS[turn])
    try:
        said = prostateseg.segment(crop, modality="trus", quality="fast").review
    except UnsuitableScan as refusal:
        said = [str(refusal)]
    assert "modality" in " ".join(said)


@pytest.mark.parametrize("seed", range(3))
def test_unfamiliar_ultrasound_is_not_taken_for_mr(seed):
    result = prostateseg.segment(ultrasound_phantom(seed)[0], modality="trus", quality="fast")
    assert "modality" not in " ".join(result.review)


@pytest.mark.parametrize(("offset_mm", "radii_mm"), [((0, 40, 0), (22, 18, 60)), ((65, 0, 0), (35, 50, 60))])
def test_rectal_gas_or_an_implants_void_raises_no_doubt_of_mr(data, offset_mm, radii_mm):
    image, label = read_case(data, "14")
    result = prostateseg.segment(
        replace(scan_from_image(with_a_void(image, label, offset_mm, radii_mm)), modality="trus")
    )
    assert (result.modality, result.review) == ("mr", [])
    assert dice(result.mask, label) > 0.87


@pytest.mark.parametrize(
    ("number", "kind", "spacing"),
    [
        ("14", "high b", (0.47, 0.47, 3.15)),
        ("33", "ADC", (0.47, 0.47, 3.15)),
        ("33", "high b", (0.8, 0.8, 0.8)),
    ],
)
def test_diffusion_without_a_header_is_refused_or_flagged_even_if_the_ultrasound_model_accepts_it(
    data, number, kind, spacing, monkeypatch
):
    monkeypatch.setattr(modality, "shows_a_gland", lambda prediction: prediction.modality == "trus")
    monkeypatch.setattr(modality, "bundled_presence", lambda *_: 0.0)
    scan = diffusion(*read_case(data, number), kind, spacing)
    if spacing[2] < 1:
        assert "diffusion" in prostateseg.segment(scan, quality="fast").review[0]
    else:
        with pytest.raises(UnsuitableScan, match=r"diffusion.*`modality`"):
            prostateseg.segment(scan, quality="fast")


def test_diffusion_with_the_contrast_of_t2_is_flagged_and_a_resampled_t2_is_not(t2):
    def through(pixel_mm):
        coarse = about_the_gland(t2.image, t2.label, (pixel_mm, pixel_mm, 3.15), 130)
        return prostateseg.segment(about_the_gland(coarse, t2.label, (0.47, 0.47, 3.15), 109), quality="fast")

    unweighted = through(2.0)
    assert unweighted.modality == "mr" and "diffusion" in unweighted.review[0]
    assert through(1.0).review == []


def test_the_mr_model_refuses_ultrasound(data):
    with pytest.raises(UnsuitableScan, match="model for T2-weighted MR"):
        prostateseg.segment(data / "trus/images/muregpro_068.nii.gz", model=bundled_model_path("mr"))


def test_plain_mr_that_its_model_refuses_is_not_offered_to_the_ultrasound_model(t2):
    asked, unrecognised = [], replace(t2.result.prediction, presence=0.0)
    run = Run(read_model(bundled_model_path("mr")), unrecognised, "cpu")
    _, (finding,) = modality.decide_modality(t2.result.scan, None, lambda kind: asked.append(kind) or run)
    assert (asked, finding.severity) == (["mr"], "refusal")
