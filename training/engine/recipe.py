"""Everything about a training run but its data and its time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal

import SimpleITK as sitk
import torch
from torch import Tensor

from prostateseg.anatomy.segmentation import Modality
from prostateseg.anatomy.structures import GLAND
from prostateseg.geometry.windows import Window
from prostateseg.networks.model_file import Comparison, Model
from prostateseg.networks.network import Output
from training.augmentation.examples import Augmentation, Batch, centred
from training.data.cases import Case, make_case
from training.data.datasets import Pair, find_pairs
from training.engine.assessment import Baseline, Fold
from training.engine.losses import dice_and_cross_entropy
from training.engine.optimisers import muon, warm_then_linear


@dataclass(frozen=True)
class Recipe:
    modality: Modality
    window: Window
    network: Any
    """The settings of any architecture that a model file can hold."""
    augmentation: Augmentation
    unaugmented: Augmentation = centred
    make_case: Callable[[sitk.Image, sitk.Image, Window, float], Case] = make_case
    loss: Callable[[Output, Batch], Tensor] = dice_and_cross_entropy
    initialise: Callable[[Any], None] | None = None
    """Sets a new network's weights, in place of chance."""
    optimisers: Callable[[Any, float], list[torch.optim.Optimizer]] = muon
    schedule: Callable[[float], float] = warm_then_linear
    learning_rate: float = 8e-3
    weight_decay: float = 0.05
    batch_size: int = 3
    """In each process."""
    steps: int | None = None
    """The run's length when the user gives none."""
    checkpoints: int = 1
    """Kept at equal intervals, the last at the end."""
    average_weights: bool = True
    gradient_checkpointing: bool = False
    split: Literal["validation", "70/15/15"] = "validation"
    nre: tuple[int, int, int] = (1, 1, 2)
    finish: Callable[[Model], Model] | None = None
    """Adds to the trained model what else it needs to run."""
    labels: tuple[str, ...] = (GLAND.name,)
    bundled: str | None = None
    """The name of the bundled model that does the same job, if that is not the modality's."""
    find_pairs: Callable[[Path, str | None], list[Pair]] = lambda folder, label: find_pairs(folder)
    """In a folder, given the user's choice of labels."""
    assess: Callable[[Sequence[Fold], Baseline | None, str | None, Path], dict[Comparison, float]] | None = (
        None
    )
    """In place of the usual assessment, for a model that does not outline the gland."""

    def description(self) -> dict[str, Any]:
        """Plain values, for the model file."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return getattr(value, "__name__", type(value).__name__) if callable(value) else value
