import itertools
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from prostateseg.anatomy.segmentation import Segmentation
from prostateseg.meshes.errors import UnusableMesh
from prostateseg.meshes.options import MeshOptions
from prostateseg.meshes.triangles import Triangles
from prostateseg.meshes.volume import filling, make_volume
from prostateseg.meshes.volume.lattice import delaunay_filled, lattice
from prostateseg.meshes.volume.regions import find_regions
from Testing.meshes.judging import faces_of, smallest_dihedral_deg
from Testing.meshes.shapes import (
    THICK,
    ball,
    draw,
    gland,
    small_gland,
    surface_of,
    urethra,
    volume_mm3,
    without_a_cell,
)


def assert_sound(volume, mask):
    corners = volume.tetrahedra.points[volume.tetrahedra.cells[:, :4]]
    volumes = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6
    assert volumes.min() > 0
    assert volumes.sum() == pytest.approx(volume_mm3(mask), rel=0.005)
    assert volume.quality.smallest_angle_deg == pytest.approx(smallest_dihedral_deg(corners))
    assert volume.quality.smallest_angle_deg >= 15


def volume_of(image, options):
    return make_volume(Segmentation.from_image(image), options)


def places(mesh, options, **known):
    axes = options.axes_of(replace(Segmentation.from_image(small_gland()), **known))
    return {region.name: mesh.points[region.nodes] for region in find_regions(mesh, axes)[0]}


@pytest.fixture(scope="module")
def plain():
    return volume_of(small_gland(), MeshOptions(edge_mm=2))


@pytest.fixture
def gapped():
    surface = surface_of(small_gland(), 2)
    return without_a_cell(delaunay_filled(surface.triangles, lattice(surface, 2, surface.triangles.points)))


@pytest.fixture
def no_netgen(monkeypatch):
    monkeypatch.setitem(sys.modules, "netgen", None)


def test_tetrahedra_are_quadratic_sound_and_of_the_size_asked_for(plain):
    assert_sound(plain, small_gland())
    nodes = plain.tetrahedra.points[plain.tetrahedra.cells]
    starts, ends = nodes[:, [0, 1, 2, 0, 1, 2]], nodes[:, [1, 2, 0, 3, 3, 3]]
    assert np.allclose(nodes[:, 4:], (starts + ends) / 2)
    assert np.median(np.linalg.norm(starts - ends, axis=2)) == pytest.approx(2, rel=0.2)
    assert len(np.unique(plain.tetrahedra.cells)) == plain.quality.nodes == len(plain.tetrahedra.points)


AWKWARD = {
    "one slice": (draw(lambda x, y, z: gland(2 * x, 2 * y, 0) & (abs(z) < 1.8), THICK), 6),
    "a cavity with a thin wall": (draw(lambda *p: ball(*p, (0, 0, 0), 12) & ~ball(*p, (0, 0, 0), 7)), 6),
    "a piece too small for the lattice": (
        draw(lambda *p: ball(*p, (0, 0, 0), 12) | ball(*p, (22, 0, 0), 3)),
        6,
    ),
    "a narrow channel": (draw(lambda x, y, z: gland(1.5 * x, 1.5 * y, 1.5 * z) & ~urethra(x, y, z, 1)), 6),
    "a gap under large triangles": (draw(lambda x, y, z: gland(1.5 * x, 1.5 * y, 1.5 * z) & (abs(x) > 1)), 3),
}


@pytest.mark.parametrize(("mask", "edge_mm"), AWKWARD.values(), ids=AWKWARD)
def test_awkward_shapes_are_filled_without_netgen(mask, edge_mm, no_netgen):
    volume = volume_of(mask, MeshOptions(edge_mm, order="linear"))
    assert volume.tetrahedra.cells.shape[1] == 4
    assert_sound(volume, mask)
    assert volume.quality.smallest_angle_deg >= 20
    assert len(faces_of(volume.tetrahedra.cells)) == len(surface_of(mask, edge_mm).triangles.faces)


def test_a_triangle_that_no_sphere_frees_is_halved():
    # A pyramid whose base has the long diagonal, where Delaunay's tetrahedra have the short one.
    points = np.array([[-3, 0, 0], [0, -1, 0], [3, 0, 0], [0, 1, 0], [0.1, 0.2, 4.0]])
    faces = np.array([[0, 2, 1], [0, 3, 2], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]])
    mesh = delaunay_filled(Triangles(points, faces), np.empty((0, 3)))
    assert len(mesh.points) > len(points)
    assert mesh.volumes_mm3.min() > 0
    assert mesh.volume_mm3 == pytest.approx(6 * 4 / 3)


@pytest.mark.parametrize("case", ["promise12_train17", "promise12_train02"], ids=["smooth", "with a ridge"])
def test_an_experts_outline_gives_sound_tetrahedra_without_netgen(case, data, no_netgen):
    mask = sitk.ReadImage(data / f"mr/labels/{case}.nii.gz")
    volume = volume_of(mask, MeshOptions())
    assert_sound(volume, mask)
    assert volume.quality.smallest_angle_deg >= 20
    assert [region.name for region in volume.regions] == ["SURFACE", "BASE", "APEX", "POSTERIOR"]


def test_netgen_fills_a_surface_that_the_lattice_does_not(gapped, monkeypatch):
    monkeypatch.setattr(filling, "delaunay_filled", lambda *_: gapped)
    assert_sound(volume_of(small_gland(), MeshOptions(edge_mm=2)), small_gland())


def test_the_urethras_wall_is_surface_but_not_posterior():
    mask = draw(lambda x, y, z: gland(1.5 * x, 1.5 * y, 1.5 * z) & ~urethra(x, y, z, 2))
    volume = volume_of(mask, MeshOptions())
    assert_sound(volume, mask)
    sets = places(volume.tetrahedra, MeshOptions())
    assert urethra(*sets["SURFACE"].T, 3).sum() > 50
    assert not urethra(*sets["POSTERIOR"].T, 3).any()


def test_the_sets_lie_where_their_names_say_and_share_no_node(plain):
    sets = places(plain.tetrahedra, MeshOptions())
    assert sets["BASE"][:, 2].min() > 5
    assert sets["APEX"][:, 2].max() < -5
    assert sets["POSTERIOR"][:, 1].min() > 3
    surface, *others = (set(region.nodes) for region in plain.regions)
    assert all(nodes < surface for nodes in others)
    assert not any(a & b for a, b in itertools.combinations(others, 2))


@pytest.mark.parametrize("modality", [None, "mr"])
def test_sets_from_a_header_that_may_be_an_ultrasounds_come_with_a_note(modality):
    swept = draw(lambda *p: ball(*p, (0, 0, 0), 8), (0.8, 0.8, 0.8), (40, 40, 40))
    findings = volume_of(swept, MeshOptions(edge_mm=6, modality=modality)).findings
    assert [finding.kind for finding in findings] == ([] if modality else ["mask.may_be_ultrasound"])


def test_an_ultrasound_header_is_not_trusted(plain):
    assert list(places(plain.tetrahedra, MeshOptions(modality="trus"))) == ["SURFACE"]
    assert list(places(plain.tetrahedra, MeshOptions(), modality="trus", axes=None)) == ["SURFACE"]
    assert [finding.kind for finding in find_regions(plain.tetrahedra, None)[1]] == ["mesh.no_axes"]


@pytest.mark.parametrize(
    ("options", "axes"),
    [
        (MeshOptions(base="R", posterior="I"), np.eye(3)),
        (MeshOptions(modality="trus"), np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])),
    ],
    ids=["stated", "found"],
)
def test_an_ultrasounds_axes_place_the_sets(plain, options, axes):
    sets = places(plain.tetrahedra, options, modality="trus", axes=axes)
    assert sets["BASE"][:, 0].max() < -6
    assert sets["APEX"][:, 0].min() > 6
    assert sets["POSTERIOR"][:, 2].max() < -4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base": "S"}, "both"),
        ({"base": "S", "posterior": "I"}, "one axis"),
        ({"base": "up", "posterior": "P"}, "cannot be 'up'"),
        ({"space": "ras"}, "LPS, RAS"),
        ({"order": 2}, "quadratic, linear"),
        ({"modality": "us"}, "mr, trus"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(UnusableMesh, match=cause):
        MeshOptions(**options)


def test_too_many_tetrahedra_are_refused_before_any_work():
    with pytest.raises(UnusableMesh, match="over 1,000,000 tetrahedra"):
        volume_of(draw(gland), MeshOptions(edge_mm=0.5))


def test_tetrahedra_that_leave_a_gap_are_refused(gapped, monkeypatch):
    monkeypatch.setattr(filling, "delaunay_filled", lambda *_: gapped)
    monkeypatch.setattr(filling, "netgen_filled", lambda *_: gapped)
    with pytest.raises(UnusableMesh, match=r"stays unfilled.*left part of it unfilled"):
        volume_of(small_gland(), MeshOptions(edge_mm=2))
