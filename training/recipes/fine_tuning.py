"""Which recipes carry on from an earlier model."""

from collections.abc import Sequence
from dataclasses import replace

from prostateseg.errors import Refusal
from prostateseg.networks.model_file import Model
from prostateseg.networks.slice_unet import SliceUNetSettings
from training.engine.recipe import Recipe
from training.recipes.mr import MR_PRETRAINED
from training.recipes.transfer import with_thin_slices


def for_whole_model(usual: Recipe, earlier: Model) -> tuple[list[Recipe], Model]:
    """A recipe for each architecture in the model, whose networks and window they adopt."""
    if earlier.modality != usual.modality:
        return [usual], with_thin_slices(earlier) if usual.modality == "trus" else earlier
    recipes = [
        replace(one, window=earlier.window, network=alike.settings)
        for one in (MR_PRETRAINED, usual)
        if (alike := earlier.last_like(one.network))
    ]
    return recipes or [usual], earlier


def check_same_network(recipe: Recipe, earlier: Model) -> None:
    alike = earlier.last_like(recipe.network)
    if not alike or alike.settings != recipe.network:
        raise Refusal(
            "The model to start from has another network than the recipe. Leave out --recipe to keep the "
            "model's, or --start-from to train the recipe's."
        )


def task_of(one: Recipe | Model) -> tuple[object, ...]:
    """Equal for networks that can share an input and be averaged. Slices are cut as their settings say."""
    settings = one.network if isinstance(one, Recipe) else one.locator.settings
    shown = settings if isinstance(settings, SliceUNetSettings) else settings.input_channels
    return one.modality, one.window, one.labels, shown


def ensemble_of(members: Sequence[Model]) -> Model:
    """Its review has to be calibrated afresh."""
    if len(members) == 1:
        return members[0]
    networks = tuple(network for member in members for network in member.networks)
    recipe = {"ensemble_of": [member.recipe for member in members]}
    return replace(members[0], networks=networks, recipe=recipe, review_thresholds={})
