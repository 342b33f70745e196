"""Segment the prostate in MR and 3D ultrasound; correct, divide, measure, mesh and fuse it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prostateseg.inference.pipeline import segment
    from prostateseg.jobs.fusing import register
    from prostateseg.jobs.measuring import measure
    from prostateseg.jobs.meshing import mesh
    from prostateseg.jobs.refining import refine
    from prostateseg.jobs.zoning import zones

__version__ = "0.3.0"
__all__ = ["measure", "mesh", "refine", "register", "segment", "zones"]

_HOMES = {
    "segment": "prostateseg.inference.pipeline",
    "mesh": "prostateseg.jobs.meshing",
    "refine": "prostateseg.jobs.refining",
    "measure": "prostateseg.jobs.measuring",
    "register": "prostateseg.jobs.fusing",
    "zones": "prostateseg.jobs.zoning",
}


def __getattr__(name: str) -> Any:
    # On first use, because Slicer's own process imports this package and must not load torch.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from prostateseg.process import spinning_briefly

    with spinning_briefly():
        return getattr(importlib.import_module(_HOMES[name]), name)
