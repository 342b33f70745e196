import os
import subprocess
import sys
from pathlib import Path

import pytest

import prostateseg
from prostateseg.errors import Refusal
from prostateseg.inference.predictor import bundled_model_path
from prostateseg.networks.model_file import read_model
from Testing.inference.overlap import dice
from Testing.training.test_run import TOY
from training.ablate import ablate
from training.combine import combine
from training.configurations import RECIPES
from training.train import train

ROOT = Path(__file__).parents[2]


def test_fine_tuning_ends_with_a_model_curves_and_a_comparison(folder, tmp_path, phantom, capsys):
    output = tmp_path / "out/lab.safetensors"
    train(folder, output, steps=1, start_from="bundled")
    assert "| Bundled model" in (said := capsys.readouterr().out)
    assert said.splitlines()[-1].startswith("Verdict: too few scans to tell.")
    assert [type(one).__name__ for one in read_model(output).networks] == ["StackedResNet", "DenseResNet"]
    assert {path.name for path in output.parent.iterdir()} == {"lab.safetensors", "lab.png", "lab.csv"}
    assert str(tmp_path).encode() not in output.read_bytes()

    combine([output, output], tmp_path / "two.safetensors")
    assert len(read_model(tmp_path / "two.safetensors").networks) == 4
    assert (
        dice(prostateseg.segment(phantom.image, model=tmp_path / "two.safetensors").mask, phantom.mask) > 0.8
    )


def test_models_of_two_modalities_are_not_joined(tmp_path):
    with pytest.raises(Refusal, match="another input"):
        combine([bundled_model_path("mr"), bundled_model_path("trus")], tmp_path / "mixed.safetensors")


def test_an_existing_model_is_not_replaced(folder, tmp_path):
    (tmp_path / "lab.safetensors").write_text("days of training")
    with pytest.raises(Refusal, match="exists"):
        train(folder, tmp_path / "lab.safetensors", steps=1)


KEEPING_EACH_RANKS_MODEL = """
import os, pathlib, training.train as command
from Testing.training.test_run import TOY
from training.engine.scripts import run_script, write_model

def keeping(*arguments, train_model=command.train_model, **options):
    model = train_model(*arguments, **options)
    write_model(model, pathlib.Path(__file__).with_name(f"rank{os.environ['RANK']}.safetensors"))
    return model

command.train_model, command.RECIPES["mr"] = keeping, TOY
run_script(command.train)
"""


def test_two_processes_train_one_model(folder, tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "mr", TOY)
    (script := tmp_path / "keeping.py").write_text(KEEPING_EACH_RANKS_MODEL)
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    output = tmp_path / "two.safetensors"
    subprocess.run(
        [*torchrun, script, folder, "-o", output, "--steps", "2", "--final"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "ProstateSegModule"]))},
        check=True,
        timeout=280,
    )
    train(folder, tmp_path / "one.safetensors", steps=2, final=True)
    alone, together = (read_model(path) for path in (tmp_path / "one.safetensors", output))
    assert (together.recipe["steps"], together.recipe["processes"]) == (2, 2)
    first, second = (read_model(tmp_path / f"rank{rank}.safetensors").locator for rank in range(2))
    assert all(a.equal(b) for a, b in zip(first.parameters(), second.parameters(), strict=True))
    assert not alone.networks[0].head.weight.equal(together.networks[0].head.weight)


def test_the_ablation_table_has_a_row_for_each_change(folder, capsys):
    (folder / "held.txt").write_text("a")
    ablate(folder, validation=folder / "held.txt")
    rows = [row.split("|") for row in capsys.readouterr().out.splitlines()[4:]]
    assert [row[1].strip() for row in rows[:4]] == ["Default", "No NRE", "No ensembling", "No mirroring"]
    assert all(float(row[2].split("/")[0]) > 0.8 for row in rows)


def test_the_bundled_model_is_never_scored_on_its_own_patients(data, tmp_path):
    (tmp_path / "held.txt").write_text("promise12_train00")
    with pytest.raises(Refusal, match="trained on"):
        ablate(data / "mr", validation=tmp_path / "held.txt")
