import numpy as np
import pytest
import torch

from prostateseg.inference.geometry import Window
from prostateseg.inference.predictor import Predictor
from prostateseg.inference.sampling import Volume
from prostateseg.inference.settings import PRESETS
from prostateseg.networks.dense_resnet import DenseResNetSettings, Output
from prostateseg.networks.model_file import Model


class Believer(torch.nn.Module):
    """Sees gland in the first column of its input, which tells a mirrored pass from a direct one."""

    settings = DenseResNetSettings(input_channels=1)
    belief = 9.0

    def forward(self, windows):
        gland = torch.full_like(windows, -9)
        gland[..., 0] = 9
        return Output(gland, torch.tensor([self.belief]))


class Doubter(Believer):
    belief = -9.0


@pytest.mark.parametrize(("quality", "columns"), [("fast", [0, 7]), ("standard", [0, 7, 0, 7])])
def test_each_network_sees_the_mirror_image_too_and_the_last_one_judges(quality, columns):
    model = Model("mr", Window((8, 8, 8), (1.0, 1.0, 1.0)), (Believer(), Doubter()))
    volume = Volume(torch.rand(8, 8, 8), np.eye(4))
    opinions = Predictor(model, torch.device("cpu"))(volume, [np.eye(4)], PRESETS[quality])
    assert opinions.gland[:, 0, 0, 0].argmax(dim=1).tolist() == columns
    assert opinions.recognised.max() < 0.01
