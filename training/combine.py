"""`python -m training.combine A B -o OUT`: one model file whose checkpoints are all of theirs."""

from pathlib import Path
from typing import Annotated

import typer

from prostateseg.errors import Refusal
from prostateseg.networks.model_file import read_model
from training.engine.scripts import check_new_model, run_script, write_model
from training.recipes.fine_tuning import ensemble_of, task_of


def combine(models: list[Path], output: Annotated[Path, typer.Option("--output", "-o")]) -> None:
    """Make an ensemble of models that were trained on one window."""
    check_new_model(output)
    members = [read_model(path) for path in models]
    for path, member in zip(models, members, strict=True):
        if task_of(member) != task_of(members[0]):
            raise Refusal(f"{path} takes another input than {models[0]}. Use recipes that share a window.")
    write_model(ensemble := ensemble_of(members), output)
    print(f"Wrote {output} with {len(ensemble.networks)} checkpoints.")


if __name__ == "__main__":
    run_script(combine)
