import numpy as np
import pytest
import SimpleITK as sitk

from prostateseg.scans.modality import modality_from_image
from Testing.scans.volumes import array, like, volume
from training.ultrasound.phantoms import ultrasound_phantom

CASES = [
    ("trus", "muregpro_066", "trus"),
    ("trus", "muregpro_036", "trus"),
    ("mr-of-trus-cases", "muregpro_036", "mr"),
    ("mr", "promise12_train13", "mr"),
    ("mr", "promise12_train00", "mr"),
]


def resampled(image, spacing):
    size = np.multiply(image.GetSize(), image.GetSpacing()) / spacing
    return sitk.Resample(
        image,
        size=size.astype(int).tolist(),
        outputOrigin=image.GetOrigin(),
        outputSpacing=np.broadcast_to(spacing, 3).tolist(),
        outputDirection=image.GetDirection(),
    )


def near_the_gland(image, label, margin_mm):
    drawn = np.argwhere(array(label))[:, ::-1]
    margin = (margin_mm / np.array(image.GetSpacing())).astype(int)
    low, high = np.maximum(drawn.min(axis=0) - margin, 0), drawn.max(axis=0) + margin
    return image[tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))]


def speckled(image):
    return like(image, array(image) * np.random.default_rng(0).rayleigh(size=image.GetSize()[::-1]))


CHANGES = {
    "axes turned": lambda image: sitk.Flip(sitk.PermuteAxes(image, (2, 0, 1)), (True, False, True)),
    "padded": lambda image: sitk.ConstantPad(image, (60, 10, 5), (15, 90, 20)),
    "rescaled": lambda image: sitk.Cast(image, sitk.sitkFloat64) * 1e-3 - 50,
    "1 mm voxels": lambda image: resampled(image, 1.0),
}


@pytest.mark.parametrize(("folder", "case", "modality"), CASES)
@pytest.mark.parametrize("is_tight", [True, False])
def test_a_crop_is_recognised_however_it_is_saved(data, folder, case, modality, is_tight):
    margin_mm = {"trus": 5, "mr": 15}[modality] if is_tight else 30
    image, label = (sitk.ReadImage(data / folder / part / f"{case}.nii.gz") for part in ("images", "labels"))
    crop = near_the_gland(image, label, margin_mm)
    found = {name: modality_from_image(change(crop)) for name, change in CHANGES.items()}
    assert found == dict.fromkeys(CHANGES, modality)


@pytest.mark.parametrize("spacing", [0.3, (0.15, 0.15, 5.0)])
def test_fine_or_stepped_ultrasound_with_its_speckle_is_recognised(data, spacing):
    image, label = (
        sitk.ReadImage(data / "trus" / part / "muregpro_069.nii.gz") for part in ("images", "labels")
    )
    assert modality_from_image(speckled(resampled(near_the_gland(image, label, 4), spacing))) == "trus"


def test_thin_slice_mr_of_the_whole_pelvis_is_mr():
    assert modality_from_image(volume(spacing=(4, 4, 1), shape=(30, 90, 90))) == "mr"


@pytest.mark.parametrize("case", ["065", "068"])
@pytest.mark.parametrize("spacing", [0.8, (0.5, 0.5, 2.0), (0.3, 0.3, 5.0)])
@pytest.mark.parametrize("margin", ["black", "lettered", "dithered"])
def test_ultrasound_is_recognised_within_a_screen_full_of_margin(data, case, spacing, margin):
    image = resampled(sitk.ReadImage(data / "trus/images" / f"muregpro_{case}.nii.gz"), spacing)
    before, after = ((np.divide(mm, spacing)).astype(int).tolist() for mm in ((90, 20, 0), (40, 60, 0)))
    framed = sitk.ConstantPad(image, before, after)
    voxels, random = array(framed).copy(), np.random.default_rng(0)
    if margin == "lettered":
        voxels[:, 2:12, 2:30] = 255 * (random.random((10, 28)) < 0.4)
        voxels[:, ::6, -6:-2] = 255
    elif margin == "dithered":
        voxels = np.maximum(voxels, random.integers(0, 2, voxels.shape, dtype=np.uint8))
    assert modality_from_image(like(framed, voxels)) == "trus"


def test_simulated_ultrasound_that_the_regression_never_saw_is_mostly_recognised():
    found = [modality_from_image(ultrasound_phantom(seed)[0]) for seed in range(10)]
    assert found.count("trus") >= 9
