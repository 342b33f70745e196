"""Fill a surface with Netgen, in a process of its own: on bad input Netgen can hang or crash."""

import importlib.util
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from prostateseg.meshes.tetrahedra import Tetrahedra
from prostateseg.meshes.triangles import Triangles

CHILD = Path(__file__).with_name("netgen_child.py")
GRACE_S = 2.0
# What Python's fault handler prints. Unlike an exit code, it also comes through Slicer's launcher.
FATAL = re.compile(r"(?:Fatal Python error|Windows fatal exception): (.*)")
ILLEGAL_INSTRUCTION = ("Illegal instruction", "code 0xc000001d")


class NetgenFailed(Exception):
    """Its message completes the sentence "Netgen ...". If it is final, another try would end the same way."""

    def __init__(self, message: str, *, is_final: bool = False) -> None:
        super().__init__(message)
        self.is_final = is_final


def netgen_filled(surface: Triangles, size_mm: float, limit_s: float) -> Tetrahedra:
    """The surface passes through pipes, never a file."""
    if importlib.util.find_spec("netgen") is None:
        raise NetgenFailed("is not installed. Add it with `pip install netgen-mesher`", is_final=True)
    request = io.BytesIO()
    np.savez(request, points=surface.points, faces=surface.faces, size_mm=size_mm, limit_s=limit_s)
    stuck = NetgenFailed(f"did not finish in {limit_s:.0f} s", is_final=True)
    try:
        # -P keeps this package's modules from hiding others of the same name.
        child = subprocess.run(
            [sys.executable, "-P", str(CHILD)],
            input=request.getvalue(),
            capture_output=True,
            timeout=limit_s + GRACE_S,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.TimeoutExpired as error:
        raise stuck from error
    words = child.stderr.decode(errors="replace").strip()
    if "Timeout (" in words:
        raise stuck
    if child.returncode or not child.stdout:
        cause = (FATAL.findall(words) or [words.rpartition("\n")[2]])[0].strip()
        if cause in ILLEGAL_INSTRUCTION:
            raise NetgenFailed(
                "needs a processor with AVX2. On a Mac with Apple silicon, Rosetta has that only from "
                "macOS 15: update macOS, or use ProstateSeg in a Python built for Apple silicon",
                is_final=True,
            )
        raise NetgenFailed(f"stopped ({cause or f'exit code {child.returncode}'})")
    answer = np.load(io.BytesIO(child.stdout))
    # Netgen's corners turn the opposite way to those of VTK, Abaqus and FEBio.
    cells = answer["cells"][:, [0, 2, 1, 3]].astype(np.int64)
    return Tetrahedra(answer["points"], cells, np.zeros(len(cells), np.int64))
