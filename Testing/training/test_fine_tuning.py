from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from prostateseg.evaluation.metrics import MISSED, Scores, compare
from prostateseg.inference.predictor import bundled_model_path
from prostateseg.networks.model_file import read_model
from prostateseg.scans.reading import scan_from_image
from Testing.training.test_run import TOY
from training import train as command
from training.data.checks import read_pairs
from training.data.datasets import find_pairs
from training.engine import assessment
from training.engine.calibration import Trial
from training.engine.run import train_model
from training.engine.scoring import with_model
from training.engine.scripts import write_model
from training.engine.verdict import verdict


@pytest.mark.parametrize(
    ("patients", "gains", "expected"),
    [
        ("ab", [0.009, 0.009], "too few scans to tell"),
        ("aaabbb", [0.02, 0.03, 0.02, 0.03, 0.02, 0.03], "too few scans to tell"),
        ("abcdef", [0.02, 0.03, 0.01, 0.03, 0.02, 0.04], "better"),
        ("abcdef", [-0.02, -0.03, -0.01, -0.03, -0.02, -0.04], "worse"),
        ("abcdef", [0.05, -0.03, 0.01, 0.03, -0.02, 0.02], "too few scans to tell"),
    ],
)
def test_the_verdict_needs_a_gain_that_chance_does_not_explain(patients, gains, expected):
    old = np.full(len(gains), 0.9)
    assert verdict(list(patients), old + gains, old, "the old one").startswith(f"Verdict: {expected}")


def test_labels_that_are_the_old_models_own_outlines_do_not_make_the_new_one_worse():
    new, old = [0.95, 0.96, 0.94, 0.95, 0.96, 0.95], [1, 0.99, 0.98, 1, 0.95, 0.99]
    assert verdict(list("abcdef"), new, old, "the old one").startswith("Verdict: these scans cannot tell")


def test_many_scans_that_show_no_difference_are_not_answered_with_add_scans():
    old = np.full(200, 0.9)
    said = verdict(list(map(str, range(200))), old + np.tile([0.01, -0.01], 100), old, "the old one")
    assert "too small to matter" in said and "add scans" not in said


def test_a_scan_that_a_model_would_refuse_scores_nothing(phantom, tmp_path):
    model, scan = read_model(bundled_model_path("mr")), scan_from_image(phantom.image)
    model.locator.presence_head.bias.data -= 60
    write_model(replace(model, networks=(model.locator,)), path := tmp_path / "refusing.safetensors")
    assert compare(with_model(None, "mr")(scan), phantom.mask).dice > 0.8
    assert compare(with_model(path, "mr")(scan), phantom.mask) == MISSED


def test_few_scans_are_cross_validated_and_then_all_train_a_calibrated_model(
    folder, tmp_path, phantoms, monkeypatch, capsys
):
    for name, phantom in zip("def", phantoms, strict=True):
        sitk.WriteImage(phantom.image + 1, folder / f"images/{name}.nii")
        sitk.WriteImage(phantom.mask, folder / f"labels/{name}.nii")
    digests = {one.pair.name: one.digest for one in read_pairs(find_pairs(folder))}
    case = TOY.make_case(phantoms[0].image, phantoms[0].mask, TOY.window, 1.0)
    write_model(train_model(TOY, [case], steps=1), start := tmp_path / "start.safetensors")
    calibrated_on = []

    def known_trials(outlined, model, *_):
        assert outlined.digest not in read_model(model).recipe["trained_on"]
        calibrated_on.append(outlined.pair.name)
        return [Trial("", "", 1, dice, sure, "alike", 1, False) for dice, sure in ((0.5, 0.6), (0.9, 0.9))]

    def known_scores(segmenters, pairs, label):
        return {name: [Scores(0.9 - 0.1 * bool(name), 1, 1)] * len(pairs) for name in segmenters}

    monkeypatch.setitem(command.RECIPES, "mr", TOY)
    monkeypatch.setattr(command, "plot_curves", lambda curve, path: None)
    monkeypatch.setattr(assessment, "trials", known_trials)
    monkeypatch.setattr(assessment, "score", known_scores)
    command.train(folder, output := tmp_path / "out/lab.safetensors", steps=1, start_from=str(start))
    assert sorted(calibrated_on) == list("abcdef")
    assert set(read_model(output).recipe["trained_on"]) == set(digests.values())
    assert read_model(output).review_thresholds == {"alike": pytest.approx(0.75, abs=0.002)}
    assert capsys.readouterr().out.splitlines()[-1].startswith("Verdict: better than the starting model")
    assert not list(output.parent.glob("*.resume"))
