"""A lab's folders and habits, with a toy network."""

import shutil
from dataclasses import replace

import pytest
import SimpleITK as sitk

from prostateseg.anatomy.segmentation import Segmentation
from prostateseg.errors import Refusal
from prostateseg.exports.dicom import write_dicom
from prostateseg.exports.masks import write_mask
from prostateseg.inference.predictor import bundled_model_path
from prostateseg.networks.dense_resnet import DenseResNet
from prostateseg.networks.model_file import read_model
from Testing.inference.overlap import dice
from Testing.scans.dicom_files import write_series
from Testing.training.test_run import TOY, WINDOW
from training import train as command
from training.ablate import ablate
from training.combine import combine
from training.data.checks import read_pairs
from training.data.datasets import Pair, find_pairs
from training.data.leakage import fit_to_score
from training.data.splits import default_validation, listed
from training.engine.run import train_model
from training.engine.scripts import write_model


@pytest.fixture
def scored(monkeypatch):
    """The cases that each run goes on to score."""
    names = []
    monkeypatch.setitem(command.RECIPES, "mr", TOY)
    monkeypatch.setattr(command, "plot_curves", lambda curve, path: None)
    monkeypatch.setattr(
        command, "assess", lambda folds, *_: names.append([p.name for fold in folds for p in fold.held_out])
    )
    return names


def test_no_patient_scores_a_model_whose_ancestor_trained_on_it(folder, tmp_path, scored):
    first, second, both, held = (
        tmp_path / name for name in ("1.safetensors", "2.safetensors", "both.safetensors", "held.txt")
    )
    other = "a" if default_validation(find_pairs(folder))[0].name != "a" else "b"
    held.write_text(other)
    command.train(folder, first, steps=1, validation=held)
    command.train(folder, second, steps=1, start_from=str(first))
    assert scored == [[other], [other]]

    combine([first, second], both)
    with pytest.raises(Refusal, match="never replaced"):
        combine([first, second], both)
    for kind in ("images", "labels"):
        (folder / kind / "c.nii").rename(folder / kind / "renamed.nii")
    assert [p.name for p in fit_to_score(find_pairs(folder), [read_model(both)], None, None)] == [other]
    held.write_text("renamed")
    with pytest.raises(Refusal, match="trained on the patients of renamed"):
        command.train(folder, tmp_path / "3.safetensors", steps=1, start_from=str(both), validation=held)
    with pytest.raises(Refusal, match="trained on the patients of renamed"):
        ablate(folder, against=[second], validation=held)


def test_an_ablation_does_not_take_another_models_network(folder, tmp_path):
    with pytest.raises(Refusal, match="another network"):
        command.train(folder, tmp_path / "m.safetensors", "mr-relu", steps=1, start_from="bundled")


def test_a_pair_that_the_panel_saved_as_ultrasound_does_not_train_an_mr_model(folder, phantoms, scored):
    write_mask(replace(Segmentation.from_image(phantoms[1].mask), modality="trus"), folder / "labels/b.nii")
    with pytest.raises(Refusal, match=r"other modality: b\."):
        command.train(folder, folder / "m.safetensors", "mr", steps=1)


def test_a_lone_dicom_study_with_a_dicom_label_is_a_case(folder, phantoms):
    for kind in ("images", "labels"):
        (folder / kind / "a.nii").unlink()
    (folder / "images/a").mkdir()
    write_series(folder / "images/a", phantoms[0].image, SeriesNumber=4)
    write_dicom(phantoms[0].mask, folder / "images/a", folder / "labels/a.dcm", "seg")
    (folder / "manifest.csv").write_text("case,series\na,4\n")
    pairs = find_pairs(folder)
    assert [(pair.name, pair.series) for pair in pairs] == [("a", "4"), ("b", None), ("c", None)]
    assert dice(next(read_pairs(pairs)).mask, phantoms[0].mask) > 0.99


def test_a_copy_with_its_rows_reversed_is_the_same_scan(folder, phantoms):
    sitk.WriteImage(sitk.DICOMOrient(phantoms[0].image, "RAS"), folder / "images/b.nii")
    shutil.copy(folder / "labels/a.nii", folder / "labels/b.nii")
    a, b, c = (outlined.digest for outlined in read_pairs(find_pairs(folder)))
    assert a == b != c


def test_a_manifest_is_never_overlooked(folder):
    (folder / "manifest.xlsx").touch()
    with pytest.raises(Refusal, match="Save it as"):
        find_pairs(folder)
    (folder / "Manifest.CSV").write_text("Case,Patient ID,Force\na,7/1,yes\nb,7/1,\nc,8,no\n")
    pairs = find_pairs(folder)
    assert [(pair.patient, pair.force) for pair in pairs] == [("7/1", True), ("7/1", False), ("8", False)]
    (folder / "held.txt").write_text("7/1")
    assert listed(pairs, folder / "held.txt") == pairs[:2]
    (folder / "held.txt").write_text("\n")
    with pytest.raises(Refusal, match="names nobody"):
        listed(pairs, folder / "held.txt")


def test_a_labs_patients_are_validated_beside_the_public_ones(tmp_path):
    names = ["promise12_train03", "promise12_train04", *(f"own{n}" for n in range(10))]
    held = default_validation([Pair(name, tmp_path, tmp_path, name) for name in names])
    assert [pair.name.rstrip("0123456789") for pair in held] == ["promise12_train", "own", "own"]


def test_a_run_that_diverges_stops(phantoms):
    case = TOY.make_case(phantoms[0].image, phantoms[0].mask, WINDOW, 1.0)
    with pytest.raises(Refusal, match="diverged"):
        train_model(replace(TOY, learning_rate=1e9), [case], steps=5)


def test_a_teacher_changes_what_is_learnt_and_its_patients_never_score_the_pupil(folder, tmp_path, scored):
    teacher, pupil, held = (tmp_path / name for name in ("t.safetensors", "p.safetensors", "held.txt"))
    command.train(folder, teacher, steps=1)
    command.train(folder, pupil, steps=1, teacher=teacher)
    assert scored[0] == scored[1]
    assert not read_model(pupil).locator.head.weight.equal(read_model(teacher).locator.head.weight)
    held.write_text(min(set("abc") - set(scored[0])))
    with pytest.raises(Refusal, match="the teacher, has trained on"):
        command.train(folder, tmp_path / "m.safetensors", steps=1, teacher=teacher, validation=held)
    other_channels = DenseResNet(replace(TOY.network, input_channels=TOY.network.input_channels % 3 + 1))
    write_model(replace(read_model(teacher), networks=(other_channels,)), teacher)
    for unfit in (teacher, bundled_model_path("trus")):
        with pytest.raises(Refusal, match="another input"):
            command.train(folder, tmp_path / "m.safetensors", steps=1, teacher=unfit)
