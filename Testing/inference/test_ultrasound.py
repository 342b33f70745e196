"""The bundled model trained on these scans, so the tests are of behaviour and measure no accuracy."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import prostateseg
from prostateseg.errors import UnsuitableScan
from prostateseg.inference.orientation.candidates import TURNS, candidates, centre_of_echoes
from prostateseg.inference.predictor import bundled_model_path, load_predictor
from prostateseg.inference.sampling import prepare
from prostateseg.scans.masks.reading import read_segmentation
from Testing.inference.overlap import dice, gland_box, with_voxels
from training.augmentation.ultrasound.changes import CHANGES, reordered
from training.ultrasound.phantoms import ultrasound_phantom


def segment(image):
    return prostateseg.segment(image, quality="fast")


@pytest.fixture(scope="module")
def trus(data):
    image, label = (
        sitk.ReadImage(data / "trus" / kind / "muregpro_068.nii.gz") for kind in ("images", "labels")
    )
    return SimpleNamespace(image=image, label=label, result=segment(image))


def test_the_bundled_model_is_at_most_8_mb():
    assert bundled_model_path("trus").stat().st_size <= 8e6


def test_a_published_file_with_false_axes_segments_with_no_option(data):
    folder = data / "as-published/muregpro"
    result = prostateseg.segment(folder / "us_images/case000066.nii.gz")
    assert (result.modality, result.review) == ("trus", [])
    assert (
        dice(
            result.mask,
            read_segmentation(folder / "us_labels/case000066.nii.gz", label="1").segmentation.image(),
        )
        > 0.88
    )


@pytest.mark.parametrize("turn", [TURNS[index] for index in (3, 13, 22, 28, 39, 42)])
def test_another_order_of_the_axes_gives_the_same_gland_and_measurements(trus, turn):
    result = segment(reordered(trus.image, turn))
    assert dice(result.mask, reordered(trus.result.mask, turn)) > 0.995
    for extent in ("width_mm", "height_mm", "length_mm"):
        assert getattr(result.measurements, extent) == pytest.approx(
            getattr(trus.result.measurements, extent), abs=1
        )


def test_the_orientation_network_finds_the_back_and_the_head_of_a_phantom_stored_any_way():
    predictor = load_predictor(bundled_model_path("trus"), "cpu")
    for seed, turn in enumerate(TURNS[5::14]):
        volume = prepare(reordered(ultrasound_phantom(seed)[0], turn), predictor.model.window)
        axes = candidates(predictor.model.orientation, volume, centre_of_echoes(volume))[0].axes
        assert (turn @ axes)[:, 1:] == pytest.approx(np.eye(3)[:, 1:])


@pytest.mark.parametrize(
    "change",
    [
        "1 mm voxels",
        "wide black margins",
        "oblique about all three axes",
        "histogram equalised",
        "0.5 mm pixels in 3 mm steps",
    ],
)
def test_the_gland_is_found_as_another_scanner_would_store_it(trus, change):
    image, label = CHANGES[change](trus.image, trus.label)
    result = segment(image)
    assert (result.modality, result.review) == ("trus", [])
    assert dice(result.mask, label) > dice(trus.result.mask, trus.label) - 0.04


def test_a_gland_that_fills_a_volume_of_fine_voxels_is_outlined(trus):
    box = gland_box(trus.label, 1)
    assert dice(segment(sitk.Expand(trus.image[box], [4] * 3)).mask, trus.label) > 0.87


def test_a_gland_that_runs_past_the_edge_is_outlined_up_to_it_and_flagged(trus):
    result = segment(trus.image[:, :, 28:])
    assert dice(result.mask, trus.label[:, :, 28:]) > 0.87
    assert any("cut off" in reason for reason in result.review)


@pytest.mark.parametrize(
    ("lost", "background"),
    [
        *itertools.product(["sweep", "both sides", "depth", "frames"], [0, 12]),
        *[("sweep", 60), ("frames", 128), ("depth", 255)],
    ],
)
def test_a_gland_that_runs_past_the_fan_is_flagged(trus, lost, background):
    voxels, gland = sitk.GetArrayFromImage(trus.image), sitk.GetArrayViewFromImage(trus.label) > 0
    z, y, x = np.indices(voxels.shape)
    forward, left = y[gland].max() + 14 - y, x - x[gland].mean()
    angle = np.arctan2(left, forward)
    reach = {"sweep": angle, "both sides": abs(angle), "depth": np.hypot(left, forward), "frames": z + y / 3}
    voxels[reach[lost] > np.quantile(reach[lost][gland], 0.75)] = background
    result = segment(reordered(with_voxels(voxels, trus.image), TURNS[22]))
    assert any("cut off" in reason for reason in result.review)


def test_a_steppers_even_grey_is_no_edge_but_its_last_frame_is(trus):
    image, _ = CHANGES["from a stepper, in 1 mm steps"](trus.image, trus.label)
    assert not any("cut off" in reason for reason in segment(image).review)
    assert any("cut off" in reason for reason in segment(image[:, :, :-15]).review)


def test_a_volume_whose_voxel_size_was_lost_is_flagged(trus):
    bare = sitk.GetImageFromArray(sitk.GetArrayFromImage(trus.image))
    assert any("voxel size" in reason for reason in segment(bare).review)


def test_a_fan_of_bare_speckle_is_refused(trus):
    fan = sitk.GetArrayViewFromImage(trus.image) > 17
    speckle = ndimage.gaussian_filter(np.random.default_rng(0).rayleigh(60, fan.shape), 0.8)
    with pytest.raises(UnsuitableScan, match=r"shows no prostate.*`modality`"):
        segment(with_voxels(speckle * fan, trus.image))
