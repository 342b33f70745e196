import numpy as np
import pytest
import torch

from prostateseg.geometry.morphology import bounding_box
from prostateseg.geometry.windows import Window
from prostateseg.inference.predictor import Predictor
from prostateseg.inference.sampling import TensorImage
from prostateseg.inference.settings import PRESETS
from prostateseg.networks.dense_resnet import DenseResNetSettings
from prostateseg.networks.model_file import Model
from prostateseg.networks.network import Network, Output
from prostateseg.networks.stacked_resnet import StackedResNet, StackedResNetSettings


class Believer(Network):
    """Sees gland in the first column of its input, which tells a mirrored pass from a direct one."""

    settings = DenseResNetSettings(input_channels=1)
    belief, has_presence_head = 9.0, True

    def forward(self, windows):
        gland = torch.full_like(windows, -9)
        gland[..., 0] = 9
        return Output(gland, torch.tensor([self.belief]))


class Doubter(Believer):
    belief = -9.0


class Headless(Believer):
    has_presence_head = False


@pytest.mark.parametrize(
    ("other", "quality", "columns"),
    [
        (Headless, "fast", [0, 7]),
        (Headless, "standard", [0, 0]),
        (Headless, "best", [0, 7, 0, 7]),
        (Doubter, "standard", [0, 7, 0, 7]),
    ],
)
def test_by_default_only_like_networks_see_the_mirror_image_and_the_locator_gives_the_presence(
    other, quality, columns
):
    model = Model("mr", Window((8, 8, 8), (1.0, 1.0, 1.0)), (Doubter(), other()))
    volume = TensorImage(torch.rand(8, 8, 8), np.eye(4))
    members = Predictor(model, torch.device("cpu"))(volume, [np.eye(4)], PRESETS[quality])
    assert members.gland[:, 0, 0, 0].argmax(dim=1).tolist() == columns
    assert members.presence < 0.01


class Watched(StackedResNet):
    """Calls all that it is shown gland."""

    def forward(self, windows):
        return Output(torch.full_like(windows[:, :1], 9), torch.tensor([9.0]))


class Guide(Network):
    """Calls whatever is bright gland."""

    settings = DenseResNetSettings()

    def forward(self, windows):
        return Output(torch.where(windows[:, :1] > 1.5, 9.0, -9.0), torch.tensor([9.0]))


def shown_to_the_stacked_network(voxels):
    window = Window((96, 96, 32), (1.0, 1.0, 1.0))
    model = Model("mr", window, (Watched(StackedResNetSettings()), Guide()))
    members = Predictor(model, torch.device("cpu"))(
        TensorImage(voxels, np.eye(4)), [np.eye(4)], PRESETS["best"]
    )
    direct, mirrored = members.gland[2:, 0].numpy() > 0.5
    assert (direct == mirrored).all()
    return [(side.start, side.stop) for side in bounding_box(direct)]


def test_a_stacked_network_sees_the_glands_surroundings_and_not_a_stray_speck():
    voxels = torch.rand(32, 96, 96, generator=torch.Generator().manual_seed(0)) + 1
    voxels[1:9, 40:50, 70:90] = voxels[30, 2, 2] = 9
    assert shown_to_the_stacked_network(voxels) == [(0, 11), (21, 64), (53, 96)]


def test_a_stacked_network_sees_the_whole_window_if_no_gland_is_found():
    voxels = torch.rand(32, 96, 96, generator=torch.Generator().manual_seed(0)) + 1
    assert shown_to_the_stacked_network(voxels) == [(0, 32), (0, 96), (0, 96)]


def test_an_output_that_overflowed_is_never_taken_for_background():
    broken = Believer()
    broken.forward = lambda windows: Output(windows * torch.nan, torch.zeros(1))
    predictor = Predictor(Model("mr", Window((8, 8, 8), (1.0, 1.0, 1.0)), (broken,)), torch.device("cpu"))
    with pytest.raises(FloatingPointError):
        predictor(TensorImage(torch.rand(8, 8, 8), np.eye(4)), [np.eye(4)])
