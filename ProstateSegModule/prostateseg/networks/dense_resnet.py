"""Pellicer-Valero's network: a dense encoder and a residual decoder (their sections 2.3 and 2.4)."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
import torch.utils.checkpoint
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class DenseResNetSettings:
    """Each tuple has one entry for each resolution level, finest first."""

    widths: tuple[int, ...] = (16, 48, 80, 128)
    layers: tuple[int, ...] = (1, 2, 3, 3)
    """3×3×3 convolutions in each encoder block."""
    growth: tuple[int, ...] = (16, 32, 48, 48)
    """Channels that each layer of a dense block adds."""
    bottlenecks: tuple[int, ...] = (64, 96, 96, 128)
    """A dense layer whose input is wider than this is narrowed to it by a 1×1×1 convolution."""
    decoder_layers: tuple[int, ...] = (1, 2, 2)
    stem_stride: tuple[int, int, int] = (2, 2, 1)
    """Along x, y and z. The first level is this much coarser than the window; the output is not."""
    encoder: Literal["dense", "residual"] = "dense"
    activation: Literal["prelu", "relu"] = "prelu"
    deep_supervision: bool = True
    input_channels: int = 3


class Output(NamedTuple):
    """Logits, for a batch of windows."""

    gland: Tensor
    """(N, 1, z, y, x)."""
    recognised: Tensor
    """(N,): the window shows the gland, in the kind of image that the network was trained on."""
    coarse: tuple[Tensor, ...] = ()
    """Deep supervision's outputs, coarsest first, each on its own level's grid. Only in training."""


class Unit(nn.Sequential):
    """A convolution without a bias, batch normalisation and activation."""

    def __init__(self, convolution: nn.Conv3d | nn.ConvTranspose3d, activation: str) -> None:
        channels = convolution.out_channels
        activations = {"prelu": ChannelPReLU(channels), "relu": nn.ReLU(inplace=True), "none": nn.Identity()}
        super().__init__(convolution, nn.BatchNorm3d(channels), activations[activation])

    def forward(self, input: Tensor) -> Tensor:
        # A transposed convolution forgets the layout, which makes all that follows it slower.
        convolved = self._convolve(input).contiguous(memory_format=torch.channels_last_3d)
        return self[2](self[1](convolved))

    def _convolve(self, input: Tensor) -> Tensor:
        layer: Any = self[0]
        plain_cpu = input.is_cpu and input.dtype == torch.float32 and torch.is_inference_mode_enabled()
        if plain_cpu and not layer.transposed and torch.backends.mkldnn.is_available():
            # Left to itself, torch takes a single window in float32 down a path three times slower.
            return torch.mkldnn_convolution(
                input, layer.weight, layer.bias, layer.padding, layer.stride, layer.dilation, layer.groups
            )
        return layer(input)

    @torch.no_grad()
    def fold(self) -> None:
        """Merge the normalisation into the convolution. For inference only."""
        convolution: Any = self[0]
        norm: Any = self[1]
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        outputs_axis = 1 if convolution.transposed else 0
        convolution.weight.movedim(outputs_axis, -1).mul_(scale)
        convolution.bias = nn.Parameter(norm.bias - norm.running_mean * scale)
        self[1] = nn.Identity()


class ChannelPReLU(nn.PReLU):
    """`nn.PReLU`, several times faster on a CPU in channels-last layout.

    A few channels are too short a run for the CPU's vector units, so the slopes are repeated along a
    whole row of voxels.
    """

    def forward(self, input: Tensor) -> Tensor:
        voxels = input.movedim(1, -1)
        rows = voxels.flatten(-2)
        slopes = self.weight.to(input.dtype).repeat(input.shape[-1])
        if torch.is_grad_enabled():
            rows = _RowPReLU.apply(rows, slopes)
        else:
            rows = functional.prelu(rows.flatten(0, -2), slopes)
        return rows.view(voxels.shape).movedim(-1, 1)


class _RowPReLU(torch.autograd.Function):
    """torch's own gradient of PReLU is not vectorised on a CPU; this one is."""

    @staticmethod
    def forward(context: Any, rows: Tensor, slopes: Tensor) -> Tensor:
        context.save_for_backward(rows, slopes)
        return functional.prelu(rows.flatten(0, -2), slopes).view(rows.shape)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        rows, slopes = context.saved_tensors
        positive = torch.ops.aten.threshold_backward(gradient, rows, 0)
        negative = gradient - positive
        return positive.addcmul_(negative, slopes), negative.mul_(rows).flatten(0, -2).sum(0)


def _unit(inputs: int, outputs: int, size: int, activation: str, stride: int = 1) -> Unit:
    padding = (size - 1) // 2
    return Unit(nn.Conv3d(inputs, outputs, size, stride, padding, bias=False), activation)


class DenseBlock(nn.Module):
    """Each layer sees all earlier ones; their summary is added to the block's input."""

    def __init__(self, width: int, layers: int, growth: int, bottleneck: int, activation: str) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        for inputs in range(width, width + layers * growth, growth):
            narrow = [_unit(inputs, bottleneck, 1, activation)] if inputs > bottleneck else []
            self.layers.append(nn.Sequential(*narrow, _unit(min(inputs, bottleneck), growth, 3, activation)))
        self.summary = _unit(width + layers * growth, width, 1, activation)
        self.gradient_checkpointing = False
        """Keep only each layer's output, and work out the rest again for the gradient (section 2.3)."""

    def forward(self, x: Tensor) -> Tensor:
        features = [x]
        for layer in self.layers:
            if self.gradient_checkpointing and self.training:
                features.append(
                    torch.utils.checkpoint.checkpoint(_on_all, layer, *features, use_reentrant=False)
                )
            else:
                features.append(_on_all(layer, *features))
        return x + _on_all(self.summary, *features)


def _on_all(layer: nn.Module, *features: Tensor) -> Tensor:
    return layer(torch.cat(features, dim=1) if len(features) > 1 else features[0])


class ResidualBlock(nn.Module):
    """A shortcut round every four convolutions, or fewer at the end (section 3.3)."""

    def __init__(self, width: int, layers: int, activation: str) -> None:
        super().__init__()
        units = [_unit(width, width, 3, activation) for _ in range(layers)]
        self.groups = nn.ModuleList(nn.Sequential(*units[first : first + 4]) for first in range(0, layers, 4))

    def forward(self, x: Tensor) -> Tensor:
        for group in self.groups:
            x = x + group(x)
        return x


class DenseResNet(nn.Module):
    def __init__(self, settings: DenseResNetSettings) -> None:
        super().__init__()
        self.settings = settings
        widths, activation = settings.widths, settings.activation
        stride = settings.stem_stride[::-1]
        # A kernel two wider than its stride keeps the coarse grid centred on the window.
        kernel = (stride[0] + 2, stride[1] + 2, stride[2] + 2)
        self.stem = Unit(
            nn.Conv3d(settings.input_channels, widths[0], kernel, stride, 1, bias=False), activation
        )
        self.encoder = nn.ModuleList(
            DenseBlock(width, layers, growth, bottleneck, activation)
            if settings.encoder == "dense" and layers > 1
            else ResidualBlock(width, layers, activation)
            for width, layers, growth, bottleneck in zip(
                widths, settings.layers, settings.growth, settings.bottlenecks, strict=True
            )
        )
        steps = list(itertools.pairwise(widths))
        self.down = nn.ModuleList(_unit(fine, coarse, 2, activation, stride=2) for fine, coarse in steps)
        self.up = nn.ModuleList(
            Unit(nn.ConvTranspose3d(coarse, fine, 2, 2, bias=False), activation) for fine, coarse in steps
        )
        self.decoder = nn.ModuleList(
            ResidualBlock(width, layers, activation)
            for width, layers in zip(widths[:-1], settings.decoder_layers, strict=True)
        )
        self.head = nn.Conv3d(widths[0], stride[0] * stride[1] * stride[2], 1)
        supervised = widths[1:-1] if settings.deep_supervision else ()
        self.coarse_heads = nn.ModuleList(nn.Conv3d(width, 1, 1) for width in supervised)
        self.recogniser = nn.Linear(2 * widths[-1], 1)
        # It recognises everything until a recipe with impostors teaches it otherwise.
        nn.init.zeros_(self.recogniser.weight)
        nn.init.constant_(self.recogniser.bias, 3.0)

    def forward(self, windows: Tensor) -> Output:
        """`windows` is (N, channels, z, y, x), each side a multiple of the network's total stride."""
        skips = [self.encoder[0](self.stem(windows))]
        for down, block in zip(self.down, self.encoder[1:], strict=True):
            skips.append(block(down(skips[-1])))
        x = skips.pop()
        recognised = self.recogniser(torch.cat([x.mean((2, 3, 4)), x.amax((2, 3, 4))], dim=1))[:, 0]
        coarse = []
        for level in reversed(range(len(self.decoder))):
            x = self.decoder[level](self.up[level](x) + skips.pop())
            if self.training and 0 < level <= len(self.coarse_heads):
                coarse.append(self.coarse_heads[level - 1](x))
        return Output(self._unshuffle(self.head(x)), recognised, tuple(coarse))

    def _unshuffle(self, logits: Tensor) -> Tensor:
        """Lay each first-level voxel's channels out as the window's voxels that it covers."""
        sx, sy, sz = self.settings.stem_stride
        n, _, z, y, x = logits.shape
        return (
            logits.reshape(n, sz, sy, sx, z, y, x)
            .permute(0, 4, 1, 5, 2, 6, 3)
            .reshape(n, 1, z * sz, y * sy, x * sx)
        )
