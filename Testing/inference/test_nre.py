import numpy as np
import pytest
import SimpleITK as sitk
import torch

import prostateseg
from prostateseg.geometry.grids import Grid, make_affine, subdivided
from prostateseg.geometry.windows import Window
from prostateseg.inference.predictor import Predictor, bundled_model_path, load_predictor
from prostateseg.inference.rasterising import draw_mask
from prostateseg.inference.running import predict
from prostateseg.inference.sampling import TensorImage, normalise, prepare, sample
from prostateseg.inference.settings import Preset
from prostateseg.inference.window.locating import find_gland
from prostateseg.inference.window.nre import interleaved, shifted_grids, without_ripple
from prostateseg.networks.dense_resnet import DenseResNetSettings
from prostateseg.networks.model_file import Model, read_model
from prostateseg.networks.network import Network, Output
from Testing.inference.overlap import dice


@pytest.mark.parametrize("factors", [(1, 1, 3), (2, 3, 1), (2, 2, 2)])
def test_shifted_samplings_interleave_into_the_finer_grid(factors):
    volume = TensorImage(torch.rand(20, 20, 20, generator=torch.Generator().manual_seed(0)), np.eye(4))
    size, grid = (4, 5, 6), make_affine(np.diag([2.0, 1.5, 2.5]), np.array([3.0, 4.0, 2.0]))
    windows = torch.stack([sample(volume, shifted, size)[0] for shifted in shifted_grids(grid, factors)])
    directly = sample(volume, subdivided(grid, factors), np.multiply(size, factors))[0]
    assert torch.allclose(interleaved(windows[None], factors)[0], directly, atol=1e-4)


@pytest.mark.parametrize("factors", [(1, 1, 2), (2, 3, 1), (1, 4, 3)])
def test_a_bias_of_each_shift_is_averaged_away_and_a_slope_is_kept(factors):
    z, y, x = torch.meshgrid(*(torch.arange(6.0 * factor) for factor in factors[::-1]), indexing="ij")
    bias = torch.randn(int(np.prod(factors)), 1, 1, 1, generator=torch.Generator().manual_seed(0))
    ripple = interleaved((bias - bias.mean()).expand(1, -1, 6, 6, 6), factors)[0]
    slope, middle = x - 2 * y + 3 * z, np.s_[2:-2, 2:-2, 2:-2]
    assert torch.allclose(without_ripple(slope + ripple, factors)[middle], slope[middle], atol=1e-4)


def test_a_real_apex_is_no_comb(data):
    gland = prostateseg.segment(data / "trus/images/muregpro_068.nii.gz", modality="trus").prediction.gland
    one_plane_thick = (gland[1:-1] != gland[:-2]) & (gland[1:-1] != gland[2:])
    assert one_plane_thick.sum() < 15


def test_a_factor_of_one_is_plain_inference(phantom, monkeypatch):
    monkeypatch.setenv("PROSTATESEG_PRECISION", "float32")
    path = bundled_model_path("mr")
    predictor = Predictor(read_model(path), torch.device("cpu"))
    found = predict(predictor, phantom.image, Preset(nre=True, ensemble=False, mirror=False), (1, 1, 1))

    model = read_model(path)
    volume = prepare(phantom.image, model.window)
    detection = find_gland(predictor, volume, np.eye(3))
    grid = model.window.placed(detection.centre_lps_mm, np.eye(3) * detection.zoom)
    values, within = sample(volume, grid, model.window.size)
    with torch.no_grad():
        plain = model.locator(normalise(values, within & (values > 0), 3)[None]).gland[0, 0].sigmoid()
    in_box = sample(TensorImage(plain, grid), found.grid, found.probability.shape[::-1])[0]
    assert np.abs(in_box.numpy() - found.probability).max() < 1e-3


class Thresholder(Network):
    """As decisive as a trained network, and exactly right about whatever it is shown."""

    settings = DenseResNetSettings(input_channels=1)
    has_presence_head = True

    def forward(self, windows):
        return Output((windows - 0.5) * 200, torch.full((len(windows),), 9.0))


def test_a_factor_of_three_follows_a_slanted_boundary_better_than_interpolation():
    """The scan's 3 mm slices show the slant only as partial volume."""
    z, y, x = np.mgrid[:60, :64, :64] - np.array([29.5, 31.5, 31.5])[:, None, None, None]
    truth = (x / 24) ** 2 + (y / 24) ** 2 + ((z - 0.2 * x) / 14) ** 2 < 1
    noise = np.random.default_rng(0).normal(0, 0.005, (20, 64, 64))
    scan = sitk.GetImageFromArray(truth.reshape(20, 3, 64, 64).mean(axis=1) + noise)
    scan.SetSpacing((1, 1, 3))

    def wrong_voxels(factor):
        model = Model("mr", Window((72, 72, 24), (1, 1, 3)), (Thresholder(),))
        prediction = predict(Predictor(model, torch.device("cpu")), scan, Preset(True, False), (1, 1, factor))
        return (draw_mask(prediction, Grid.of(scan).fine()).array() != truth).sum()

    assert wrong_voxels(3) < 0.5 * wrong_voxels(1)


def test_the_bundled_model_answers_between_the_slices(t2):
    window = load_predictor(bundled_model_path("mr"), "cpu").model.window
    plain = prostateseg.segment(t2.image, nre=1)
    assert np.linalg.norm(plain.prediction.grid[:3, 2]) == pytest.approx(window.spacing_mm[2])
    assert np.linalg.norm(t2.result.prediction.grid[:3, 2]) == pytest.approx(window.spacing_mm[2] / 2)
    assert 0.95 < dice(plain.fine_mask, t2.result.fine_mask) < 1
