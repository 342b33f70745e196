"""Pellicer-Valero's whole recipe (sections 2.2 to 2.8), and the ablations of their Table 5."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from prostateseg.geometry.windows import Window
from prostateseg.networks.dense_resnet import DenseResNetSettings
from training.augmentation.examples import Patch, cut_patch, rotation
from training.data.cases import Case, make_b_spline_case
from training.engine.losses import deeply_supervised_dice
from training.engine.optimisers import PAPER_CYCLES, PAPER_RATES, adam, triangular2
from training.engine.recipe import Recipe


def five_augmentations(case: Case, window: Window, random: Generator) -> Patch:
    """Rotation, shift, scaling, a left-right flip and noise (section 2.5)."""
    axis = random.standard_normal(3)
    turn = rotation(axis / np.linalg.norm(axis) * random.uniform(0, 180 / 20))
    centre = case.centre_lps_mm + random.uniform(-15, 15, 3)
    scale = random.uniform(1 / 1.15, 1.15) * np.array([random.choice([-1, 1]), 1, 1])
    patch = cut_patch(case, window.placed(centre, case.axes @ turn * scale), window)
    return replace(patch, values=patch.values + torch.randn(patch.values.shape) * random.uniform(0, 0.05))


NETWORK = DenseResNetSettings(
    widths=(16, 32, 64, 128),
    layers=(12, 16, 20, 24),
    growth=(8, 12, 16, 24),
    bottlenecks=(16, 32, 64, 96),
    decoder_layers=(2, 2, 2),
    stem_stride=(1, 1, 1),
    input_channels=1,
)
PAPER = Recipe(
    "mr",
    Window((112, 112, 32), (1.0, 1.0, 3.0)),
    NETWORK,
    five_augmentations,
    make_case=make_b_spline_case,
    loss=deeply_supervised_dice,
    optimisers=adam,
    schedule=triangular2,
    learning_rate=PAPER_RATES[1],
    weight_decay=0.0,
    batch_size=4,
    steps=288 * 180,
    checkpoints=PAPER_CYCLES,
    average_weights=False,
    gradient_checkpointing=True,
    split="70/15/15",
    nre=(1, 1, 3),
)
PAPER_TRUS = replace(PAPER, modality="trus", window=Window((160, 112, 80), (0.75, 0.75, 0.75)), batch_size=2)


def ablations(recipe: Recipe) -> dict[str, Recipe]:
    """Each changes one thing about a recipe's network."""
    network: DenseResNetSettings = recipe.network
    by_level = ("widths", "layers", "growth", "bottlenecks", "decoder_layers")
    changes: dict[str, dict[str, Any]] = {
        "one-level-less": {name: getattr(network, name)[:-1] for name in by_level},
        "half-the-layers": {"layers": tuple(max(1, count // 2) for count in network.layers)},
        "resnet": {"encoder": "residual"},
        "resnet-20": {"encoder": "residual", "layers": (2, 2, 4, 12)},
        "relu": {"activation": "relu"},
        "no-deep-supervision": {"deep_supervision": False},
    }
    return {name: replace(recipe, network=replace(network, **change)) for name, change in changes.items()}
