"""`python -m training.train FOLDER`: from outlined scans to a model file."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from prostateseg.errors import Refusal
from prostateseg.exports.protection import check_output
from prostateseg.inference.predictor import bundled_model_path
from prostateseg.networks.model_file import Model, read_model
from training.configurations import RECIPES
from training.data.cases import Case
from training.data.checks import read_pairs
from training.data.datasets import Pair
from training.data.leakage import check_unseen, patients_seen, remembering
from training.data.manifest import find_manifest
from training.data.splits import (
    Split,
    check_no_leak,
    default_validation,
    folds_of,
    holding_out,
    listed,
    paper_split,
    patient_folds,
    trained_a_bundled_model,
)
from training.engine.assessment import Baseline, Fold, assess
from training.engine.curves import plot_curves
from training.engine.processes import announce, joined, rank
from training.engine.recipe import Recipe
from training.engine.run import train_model
from training.engine.scripts import Folder, Label, Validation, check_new_model, run_script, write_model
from training.engine.verdict import FEWEST_PATIENTS
from training.recipes.fine_tuning import check_same_network, ensemble_of, for_whole_model, task_of

DEFAULT_MINUTES = 30.0
CROSS_VALIDATED = range(FEWEST_PATIENTS, 5 * FEWEST_PATIENTS)
"""How many patients."""
FOLDS = 3
ALSO_WEIGHT = 0.5
FINE_TUNING_RATE = 0.25
"""Of the recipe's learning rate."""


def train(
    folder: Folder,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="By default the first free runs/model-N.safetensors."),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help=f"By default the scans' modality. One of: {', '.join(RECIPES)}.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.001, help="The time for all the training; by default 30.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps for each network; such a run repeats exactly.")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option(help="Fine-tune this: a model file, or 'bundled'.")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(min=1e-9, help="The schedule's peak.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    label: Label = None,
    validation: Validation = None,
    leave_out_site: Annotated[str | None, typer.Option(help="Test on this site of the manifest.")] = None,
    also: Annotated[
        list[Path] | None, typer.Option(help="Another folder, for training only and drawn half as often.")
    ] = None,
    final: Annotated[bool, typer.Option("--final", help="Train on the validation patients too.")] = False,
    teacher: Annotated[Path | None, typer.Option(help="Learn from this model's outlines too.")] = None,
) -> None:
    """Check the data, train, calibrate, and say whether the result is better. Run it again to resume."""
    output = output or _first_free(Path("runs/model.safetensors"))
    check_new_model(output)
    find = (_recipe(recipe) if recipe else RECIPES["mr"]).find_pairs
    pairs, extra = find(folder, label), [pair for other in also or [] for pair in find(other, label)]
    check_output(output.with_suffix(".csv"), filter(None, [validation, find_manifest(folder)]))
    named = listed(pairs, validation) if validation else []
    split = holding_out(pairs, named, leave_out_site)
    recipes = [_recipe(recipe or next(read_pairs(pairs, label)).scan.modality)]
    modality, earlier = recipes[0].modality, None
    baseline = Baseline("bundled", bundled_model_path(recipes[0].bundled or modality))
    if start_from:
        earlier = read_model(path := baseline.path if start_from == "bundled" else Path(start_from))
        if path != baseline.path and earlier.modality == modality:
            baseline = Baseline("starting", path)
        if recipes[0] is RECIPES[modality]:
            recipes, earlier = for_whole_model(recipes[0], earlier)
        else:
            check_same_network(recipes[0], earlier)
        if (count := len(earlier.networks)) > len(recipes):
            announce(f"Of its {count} networks, only the last of each architecture that is trained is kept.")
    share = FINE_TUNING_RATE if start_from == "bundled" else 1
    recipes = [replace(one, learning_rate=learning_rate or one.learning_rate * share) for one in recipes]
    if minutes is None and steps is None:
        minutes, steps = (None, recipes[0].steps) if recipes[0].steps else (DEFAULT_MINUTES, None)

    taught_by = read_model(teacher) if teacher else None
    if taught_by and any(task_of(one) != task_of(taught_by) for one in recipes):
        raise Refusal(
            f"{teacher} takes another input than the recipe, or outlines something else. Choose another."
        )
    cases, digests = _checked_cases(pairs, extra, recipes[0], label, modality_named=bool(recipe))
    seen = patients_seen(filter(None, [earlier, taught_by]), digests)
    folds: list[Split] = []
    if recipes[0].split == "70/15/15" and not (validation or leave_out_site):
        split = paper_split(pairs)
    elif earlier and not (validation or leave_out_site or final) and (folds := _few_patients(pairs, seen)):
        split = holding_out(pairs, [])
    elif not validation:
        split = holding_out(pairs, default_validation(split.training, seen), leave_out_site)
    if final:
        split = Split(split.training + split.validation, [], split.test)
    splits = [replace(one, training=one.training + extra) for one in (*folds, split)]
    for one in splits:
        check_no_leak(one, digests)
        check_unseen(one.validation + one.test, seen, "The model to start from, or the teacher,")
    announce(
        f"Of {len(cases)} scans of {len({pair.patient for pair in cases})} patients, "
        f"{len(splits[-1].training)} train, {len(split.validation)} validate and {len(split.test)} test."
        + (f" They are few, so {len(folds)} folds are trained first, to score the result." if folds else "")
    )

    runs = list(itertools.product(splits, recipes))
    resume_files = [output.with_suffix(f".{number}.resume") for number in range(1, len(runs) + 1)]
    members, curves = [], output.with_suffix(".png")
    with joined():
        for number, ((one, chosen), resume_file) in enumerate(zip(runs, resume_files, strict=True), 1):
            if runs[1:]:
                announce(f"Run {number} of {len(runs)}.")
            member = train_model(
                chosen,
                [cases[pair] for pair in one.training],
                minutes=minutes and minutes / len(runs),
                steps=steps,
                seed=seed,
                start_from=earlier,
                teacher=taught_by,
                validation=[cases[pair] for pair in one.validation],
                resume_file=resume_file,
                on_reading=lambda curve: plot_curves(curve, curves),
            )
            members.append(remembering(member, (digests[pair] for pair in one.training)))
    if rank() > 0:
        return
    models = [
        ensemble_of(members[first : first + len(recipes)]) for first in range(0, len(runs), len(recipes))
    ]
    # The paper's test patients are kept for the final retraining.
    scored = [
        Fold(model, one.test if final or leave_out_site else one.validation)
        for model, one in zip(models, splits, strict=True)
    ]
    if output.exists():  # another run has finished there in the meantime
        output = _first_free(output)
    write_model(models[-1], output)
    for resume_file in resume_files:
        resume_file.unlink(missing_ok=True)
    announce(f"Wrote {output}, and its curves to {curves}.")
    _assess(
        recipes[0], [fold for fold in scored if fold.held_out], models[-1], baseline, digests, label, output
    )


def _few_patients(pairs: list[Pair], seen: set[str]) -> list[Split]:
    """Folds, where a fifth of the patients are too few to judge by. The public scans keep their split."""
    unseen = {pair.patient for pair in pairs} - seen
    if len(unseen) not in CROSS_VALIDATED or any(map(trained_a_bundled_model, pairs)):
        return []
    return folds_of(pairs, patient_folds(sorted(unseen), FOLDS))


def _assess(
    recipe: Recipe,
    folds: list[Fold],
    model: Model,
    baseline: Baseline,
    digests: dict[Pair, str],
    label: str | None,
    output: Path,
) -> None:
    if not folds:
        print("No patient was held out, so the model is neither scored nor calibrated.")
        return
    seen = patients_seen([read_model(baseline.path)], digests)
    is_fair = not any(pair.patient in seen for fold in folds for pair in fold.held_out)
    if not is_fair:
        print(f"The {baseline.name} model trained on some of the held-out patients, so it is not compared.")
    if thresholds := (recipe.assess or assess)(
        folds, baseline if is_fair else None, label, output.with_suffix(".csv")
    ):
        write_model(replace(model, review_thresholds=thresholds), output)


def _first_free(like: Path) -> Path:
    """An interrupted run has written no model yet, so the same command finds the same name and resumes."""
    number = 1
    while (path := like.with_stem(f"{like.stem}-{number}")).exists():
        number += 1
    return path


def _recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise Refusal(f"There is no recipe {name!r}. Choose one of: {', '.join(RECIPES)}.")
    return RECIPES[name]


def _checked_cases(
    pairs: list[Pair], extra: list[Pair], recipe: Recipe, label: str | None, modality_named: bool
) -> tuple[dict[Pair, Case], dict[Pair, str]]:
    """With each scan's digest. Naming a recipe overrules a modality that is only guessed from the image."""
    cases, digests, others = {}, {}, []
    for outlined in read_pairs(pairs + extra, label):
        pair, scan = outlined.pair, outlined.scan
        if scan.modality != recipe.modality and (scan.modality_source == "header" or not modality_named):
            others.append(pair.name)
        weight = ALSO_WEIGHT if pair in extra else 1.0
        cases[pair] = recipe.make_case(scan.image, outlined.mask, recipe.window, weight)
        digests[pair] = outlined.digest
    if others:
        raise Refusal(
            f"The recipe is for {recipe.modality}, but these are of the other modality: {', '.join(others)}. "
            "Keep one folder for each modality. If all are of one, name its recipe with --recipe."
        )
    return cases, digests


if __name__ == "__main__":
    run_script(train)
