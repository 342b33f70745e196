"""ResNet-18's first layers on each slice, under a 3D decoder.

The encoder is two-dimensional so that it can start from weights learnt on photographs, which makes up for
some of the scans that we lack.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from prostateseg.geometry.morphology import Box
from prostateseg.networks.layers import Unit
from prostateseg.networks.network import Network, Output

ENCODER_WIDTHS = (64, 128, 256)
ENCODER_STRIDE = 16
CONTEXT = (2, 13, 13)
"""Voxels along z, y and x. What lies further from the gland hardly changes its outline."""


@dataclass(frozen=True)
class StackedResNetSettings:
    """Each tuple has one entry for each resolution level, finest first."""

    blocks: tuple[int, ...] = (2, 2, 1)
    """How many of ResNet-18's two are kept."""
    decoder_widths: tuple[int, ...] = (32, 64, 72)
    enlargement: float = 1.5
    """Of each slice, since ResNet quarters the resolution before its first block."""
    dropout: float = 0.1
    """The share of the encoder's channels that the decoder is denied, in training."""
    input_channels: int = 3


def _in_plane(inputs: int, outputs: int, size: int, stride: int = 1, activation: str = "relu") -> Unit:
    padding = (0, size // 2, size // 2)
    return Unit(
        nn.Conv3d(inputs, outputs, (1, size, size), (1, stride, stride), padding, bias=False), activation
    )


def _across_slices(width: int, gap: int = 1) -> Unit:
    return Unit(nn.Conv3d(width, width, 3, 1, (gap, 1, 1), (gap, 1, 1), bias=False), "relu")


class BasicBlock(nn.Module):
    """He et al. 2016. It halves the resolution when it widens."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widens = inputs != outputs
        self.first = _in_plane(inputs, outputs, 3, 1 + widens)
        self.second = _in_plane(outputs, outputs, 3, activation="none")
        self.shortcut = _in_plane(inputs, outputs, 1, 2, "none") if widens else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.second(self.first(x)) + self.shortcut(x), inplace=True)


class StackedResNet(Network):
    def __init__(self, settings: StackedResNetSettings) -> None:
        super().__init__()
        self.settings = settings
        widths = settings.decoder_widths
        self.stem = _in_plane(3, ENCODER_WIDTHS[0], 7, 2)
        self.encoder = nn.ModuleList(
            nn.Sequential(BasicBlock(inputs, width), *(BasicBlock(width, width) for _ in range(count - 1)))
            for inputs, width, count in zip(
                (ENCODER_WIDTHS[0], *ENCODER_WIDTHS[:-1]), ENCODER_WIDTHS, settings.blocks, strict=True
            )
        )
        self.skips = nn.ModuleList(_in_plane(*ends, 1) for ends in zip(ENCODER_WIDTHS, widths, strict=True))
        self.context = _across_slices(widths[-1], gap=2)
        self.decoder = nn.ModuleList(map(_across_slices, widths))
        self.up = nn.ModuleList(
            Unit(nn.ConvTranspose3d(coarse, fine, (1, 2, 2), (1, 2, 2), bias=False), "relu")
            for fine, coarse in itertools.pairwise(widths)
        )
        # Each voxel of the first level answers for the square of the window's that it covers.
        self.head_pixels = math.ceil(4 / settings.enlargement - 1e-6)
        self.head = nn.Conv3d(widths[0], self.head_pixels**2, 1)

    def forward(self, windows: Tensor) -> Output:
        """`windows` is (N, channels, z, y, x)."""
        x, skips = _pooled(self.stem(self._as_photographs(windows))), []
        for blocks, skip in zip(self.encoder, self.skips, strict=True):
            x = blocks(x)
            skips.append(skip(functional.dropout3d(x, self.settings.dropout, self.training)))
        x = skips.pop()
        x = x + self.decoder[-1](x)
        x = x + self.context(x)
        for level in reversed(range(len(self.up))):
            x = self.up[level](x) + skips.pop()
            x = x + self.decoder[level](x)
        slices = functional.pixel_shuffle(self.head(x).transpose(1, 2), self.head_pixels)[:, :, 0]
        gland = functional.interpolate(slices.float(), windows.shape[-2:], mode="bilinear")[:, None]
        return Output(gland)

    def crop(self, gland: Box) -> Box:
        """It is slow, so it takes only the gland's surroundings, cut along the coarsest level's grid."""
        cell = ENCODER_STRIDE / self.settings.enlargement
        return tuple(
            slice(
                round(max(0, math.floor((side.start - margin) / step)) * step),
                round(math.ceil((side.stop + margin) / step) * step),
            )
            for side, margin, step in zip(gland, CONTEXT, (1, cell, cell), strict=True)
        )

    def _as_photographs(self, windows: Tensor) -> Tensor:
        """The three colours run from brightness to local contrast, each spread like a photograph's."""
        size = [
            round(side * self.settings.enlargement / ENCODER_STRIDE) * ENCODER_STRIDE
            for side in windows.shape[-2:]
        ]
        brightness, contrast = (
            functional.interpolate(windows[:, channel].float().contiguous(), size, mode="bilinear")
            for channel in (0, 1)
        )
        brightness, contrast = (brightness - 0.45) * 4, contrast * 2
        colours = torch.stack([brightness, (brightness + contrast) / 2, contrast], dim=-1)
        return colours.to(windows.dtype).movedim(-1, 1)


def _pooled(x: Tensor) -> Tensor:
    """As a batch of slices, which a CPU pools several times faster than a volume."""
    slices = functional.max_pool2d(x.transpose(1, 2).flatten(0, 1), 3, 2, 1)
    return slices.unflatten(0, (len(x), -1)).transpose(1, 2)
