"""The ultrasound recipes: the bundled model's, and every variant in Ghavami's paper."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from prostateseg.geometry.windows import Window
from prostateseg.networks.dense_resnet import DenseResNetSettings
from prostateseg.networks.slice_unet import SliceUNetSettings
from training.augmentation.ultrasound.slices import SliceDrawing, make_swept_case, middle_slice
from training.augmentation.ultrasound.windows import strong_trus
from training.data.upright import make_upright_case, with_bundled_orientation
from training.engine.losses import batch_dice
from training.engine.optimisers import adam
from training.engine.recipe import Recipe

TRUS_IN_HEADER_AXES = Recipe(
    "trus",
    Window((64, 64, 64), (1.4, 1.4, 1.4)),
    DenseResNetSettings(stem_stride=(2, 2, 2)),
    strong_trus,
    batch_size=4,
)
"""For the public scans, whose headers were corrected. They train the orientation network too."""
TRUS = replace(TRUS_IN_HEADER_AXES, make_case=make_upright_case, finish=with_bundled_orientation)


def slice_recipe(share: float = 1.0, **network: Any) -> Recipe:
    """The paper's network and loss, with this project's augmentation and optimiser."""
    settings = SliceUNetSettings(**network)
    return Recipe(
        "trus",
        Window((80, 80, 2 * settings.neighbours + 1), (1.1, 1.1, 1.1)),
        settings,
        SliceDrawing(share),
        unaugmented=middle_slice,
        make_case=make_swept_case,
        finish=with_bundled_orientation,
        loss=batch_dice,
        learning_rate=4e-3,
        batch_size=16,
        nre=(1, 1, 1),
    )


def constant(progress: float) -> float:
    return 1.0


SLICE_RECIPES = {
    **{f"slices-{count}": slice_recipe(neighbours=count) for count in range(4)},
    "slices-slow": slice_recipe(neighbours=2, fusion="slow"),
    "slices-late": slice_recipe(neighbours=3, fusion="late"),
    "slices-no-shortcuts": slice_recipe(upsampling_shortcuts=False),
    **{f"slices-mid-{percent}": slice_recipe(percent / 100) for percent in (90, 75, 60)},
    # Section 2.3. It gives no learning rate, so this is Adam's usual one.
    "ghavami": replace(
        slice_recipe(),
        augmentation=SliceDrawing(augmented=False),
        optimisers=adam,
        schedule=constant,
        learning_rate=1e-3,
        weight_decay=1e-6,
        batch_size=64,
        steps=10_000,
        average_weights=False,
    ),
}
ULTRASOUND_RECIPES = {"trus": TRUS, **SLICE_RECIPES}
