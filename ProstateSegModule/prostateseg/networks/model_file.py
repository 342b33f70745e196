"""One `.safetensors` file a model: half-precision checkpoints, and in its metadata all that runs them."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import safetensors
import safetensors.torch
from torch import Tensor, nn

from prostateseg.anatomy.segmentation import Modality
from prostateseg.anatomy.structures import GLAND
from prostateseg.errors import UnusableModel
from prostateseg.geometry.windows import Window
from prostateseg.networks.dense_resnet import DenseResNet, DenseResNetSettings
from prostateseg.networks.network import Network
from prostateseg.networks.orientation import OrientationNetwork, OrientationSettings
from prostateseg.networks.slice_unet import SliceUNet, SliceUNetSettings
from prostateseg.networks.stacked_resnet import StackedResNet, StackedResNetSettings
from prostateseg.networks.zone_unet import ZoneUNet, ZoneUNetSettings

FORMAT_VERSION = 3
METADATA_KEY = "prostateseg"
ARCHITECTURES: dict[str, tuple[type[Any], type[Any]]] = {
    "dense-resnet": (DenseResNetSettings, DenseResNet),
    "slice-unet": (SliceUNetSettings, SliceUNet),
    "stacked-resnet": (StackedResNetSettings, StackedResNet),
    "zone-unet": (ZoneUNetSettings, ZoneUNet),
}
"""By the name stored in a file: the settings' class and the network's."""
Comparison = Literal["alike", "mixed"]
"""Whether confidence compares networks of one architecture, or of two, which agree less."""


@dataclass(frozen=True)
class Model:
    modality: Modality
    window: Window
    networks: tuple[Network, ...]
    """Checkpoints whose predictions are averaged (section 2.8)."""
    nre: tuple[int, int, int] = (1, 1, 2)
    """The default factors of Neural Resolution Enhancement."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """How it was trained. Never case names or paths, which can identify patients."""
    orientation: OrientationNetwork | None = None
    """Finds the patient's axes in the image. Without one, the header's are trusted."""
    labels: tuple[str, ...] = (GLAND.name,)
    """The structures that it outlines."""
    review_thresholds: dict[Comparison, float] = field(default_factory=dict)
    """The least confidence that needs no review. Empty until the model is calibrated."""

    @property
    def locator(self) -> Network:
        """The network that finds the gland and runs alone: the most trained of those with a presence head."""
        return max(self.networks[::-1], key=lambda network: network.has_presence_head)

    def last_like(self, settings: object) -> Network | None:
        """The last checkpoint of the architecture that these are the settings of."""
        return next((one for one in self.networks[::-1] if type(one.settings) is type(settings)), None)


def model_bytes(model: Model) -> bytes:
    names = {kind: name for name, (_, kind) in ARCHITECTURES.items()}
    description = {
        "format_version": FORMAT_VERSION,
        "modality": model.modality,
        "networks": [
            {"architecture": names[type(network)], "settings": asdict(network.settings)}
            for network in model.networks
        ],
        "window": asdict(model.window),
        "nre": model.nre,
        "labels": model.labels,
        "review_thresholds": model.review_thresholds,
        "recipe": model.recipe,
    }
    parts: dict[int | str, nn.Module] = dict(enumerate(model.networks))
    if model.orientation:
        description["orientation"] = asdict(model.orientation.settings)
        parts["orientation"] = model.orientation
    tensors = {
        f"{part}/{name}": (tensor.half() if tensor.is_floating_point() else tensor.clone()).cpu().contiguous()
        for part, network in parts.items()
        for name, tensor in network.state_dict().items()
    }
    description["crc32"] = _checksum(tensors)
    return safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(description)})


def read_model(path: Path) -> Model:
    """The networks come back on the CPU, in float32 and in evaluation mode."""
    if not path.is_file():
        raise UnusableModel(f"There is no model file {path}. Check the path, or use the bundled model.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = (file.metadata() or {}).get(METADATA_KEY)
            if description is None:
                raise UnusableModel(
                    f"{path.name} is not a ProstateSeg model. Choose a file that its training scripts wrote."
                )
            return _model(
                path,
                json.loads(description),
                {name: file.get_tensor(name) for name in file.keys()},  # noqa: SIM118 (it is no dict)
            )
    except (safetensors.SafetensorError, OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise UnusableModel(
            f"{path.name} is damaged, or is not a ProstateSeg model (a .safetensors file). Copy it again, or "
            "use the bundled model."
        ) from error


def _model(path: Path, description: dict[str, Any], tensors: dict[str, Tensor]) -> Model:
    if description["format_version"] > FORMAT_VERSION:
        raise UnusableModel(
            f"{path.name} comes from a newer version of ProstateSeg (model format "
            f"{description['format_version']}; this version reads {FORMAT_VERSION}). Update ProstateSeg."
        )
    if description["crc32"] != _checksum(tensors):
        raise ValueError("weights that changed after they were written")
    description, tensors = _migrated(description, tensors)
    if description["modality"] not in get_args(Modality) or not description["networks"]:
        raise ValueError("impossible description")
    networks = []
    for index, network in enumerate(description["networks"]):
        settings_class, network_class = ARCHITECTURES[network["architecture"]]
        networks.append(
            _loaded(network_class(settings_class(**_with_tuples(network["settings"]))), index, tensors)
        )
    orientation = None
    if settings := description.get("orientation"):
        orientation = _loaded(
            OrientationNetwork(OrientationSettings(**_with_tuples(settings))), "orientation", tensors
        )
    return Model(
        description["modality"],
        Window(**_with_tuples(description["window"])),
        tuple(networks),
        tuple(description["nre"]),
        description["recipe"],
        orientation,
        tuple(description["labels"]),
        {comparison: float(least) for comparison, least in description["review_thresholds"].items()},
    )


def _migrated(
    description: dict[str, Any], tensors: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if description["format_version"] < 2:  # all checkpoints were of one architecture
        description["networks"] = [description] * description["checkpoints"]
    if description["format_version"] < 3:
        description |= {
            "labels": [GLAND.name],
            "review_thresholds": {},
            "orientation": description.get("compass"),
        }
        tensors = {
            name.replace("compass/", "orientation/").replace("/recogniser.", "/presence_head."): tensor
            for name, tensor in tensors.items()
        }
    return description, tensors


def _checksum(tensors: dict[str, Tensor]) -> int:
    """Damaged weights are mostly still numbers, and would outline wrongly in silence."""
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(np.from_dlpack(tensors[name].reshape(-1)).tobytes(), checksum)
    return checksum


def _loaded[Loaded: nn.Module](network: Loaded, part: int | str, tensors: dict[str, Tensor]) -> Loaded:
    network.load_state_dict({name: tensors[f"{part}/{name}"] for name in network.state_dict()})
    if not all(tensor.sum().isfinite() for tensor in network.state_dict().values()):
        raise ValueError("weights that are not numbers")
    return network.eval()


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
