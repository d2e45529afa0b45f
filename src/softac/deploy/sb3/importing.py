"""A Stable-Baselines3 SAC or TQC model, as an actor for a given env."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from softac.core.encoders import Encoder
from softac.core.errors import SoftacError
from softac.core.heads import PolicyHead
from softac.core.interface import Interface
from softac.core.leaves import Leaf
from softac.deploy.actor import Actor, EnvName
from softac.deploy.sb3.evidence import rules_out_normaliser, sign_beside, sign_in_zip
from softac.deploy.sb3.inputs import match_inputs
from softac.deploy.sb3.model import MODEL, Model, reading
from softac.deploy.sb3.network import convert_network, require_plain_mlp
from softac.deploy.sb3.normaliser import Normaliser, read_normaliser
from softac.deploy.sb3.spaces import Shown, require_same, shown_leaves

_CHOICE = (
    "Pass the file that VecNormalize.save wrote with --normalizer FILE, or vouch that "
    "observations were not normalised with --no-normalizer."
)


class Target(NamedTuple):
    """The env in which the actor is to act."""

    name: EnvName
    interface: Interface
    observed: list[Leaf]  # the interface's, with the bounds that it drops


class Imported(NamedTuple):
    actor: Actor
    warning: str | None


def import_actor(
    model: Model, target: Target, statistics: Path | None, *, vouched_raw: bool
) -> Imported:
    """`vouched_raw` is the user's word that the model saw raw observations."""
    interface = target.interface
    with reading(model.path, MODEL), np.errstate(over="raise"):
        require_plain_mlp(model)
        shown = shown_leaves(model, "observation")
        _require_no_image(shown)
        require_same("observation", shown, target.observed)
        require_same("action", shown_leaves(model, "action"), interface.actions.leaves)
        if any(np.equal(leaf.low, leaf.high).any() for leaf in interface.actions.leaves):
            raise SoftacError(
                "An action's bounds are equal, on which Stable-Baselines3 divides by zero. Take "
                "that action out of the env, and train again."
            )

        normaliser = read_normaliser(statistics, target.observed) if statistics else None
        warning = None if vouched_raw else _doubt(model, shown, target, normaliser)

        inputs = match_inputs(interface.observations, [leaf.keys for leaf in shown], normaliser)
        network, params, gaussians = convert_network(model, inputs, interface.actions.box.size)
    actor = Actor(
        interface=interface,
        standardiser=inputs.standardiser,
        encoder=Encoder((), 0),
        encoders=[],
        network=network,
        params=params,
        head=PolicyHead(interface.actions.choices, gaussians),
        env=target.name,
    )
    return Imported(actor, warning)


def _doubt(
    model: Model, shown: list[Shown], target: Target, normaliser: Normaliser | None
) -> str | None:
    """A warning, if the actor may get other inputs than in training. With a sign, a refusal."""
    ruled_out = rules_out_normaliser(model, shown)
    if normaliser and normaliser.moments:
        if not ruled_out:
            return None
        return (
            f"{model.path} seems to have been trained on raw observations, and is now given "
            "normalised ones. Check that the --normalizer file belongs to it."
        )
    if ruled_out:
        return None
    _refuse_sign(model, sign_in_zip(model, shown))
    if normaliser:  # it scales only rewards
        return None
    _refuse_sign(model, sign_beside(model.path, target.name.name or ""))
    return (
        f"{model.path} does not record whether it was trained behind a VecNormalize, and was "
        f"imported as if not. If it was, this policy acts wrongly. {_CHOICE}"
    )


def _refuse_sign(model: Model, sign: str | None) -> None:
    if sign:
        raise SoftacError(
            f"{model.path} seems to have been trained behind a VecNormalize: {sign}. Without the "
            f"statistics it would act wrongly. {_CHOICE}"
        )


def _require_no_image(shown: list[Shown]) -> None:
    if any(len(leaf.shape) == 3 and leaf.dtype == "uint8" for leaf in shown):
        raise SoftacError(
            "The model observes an image, which Stable-Baselines3 may transpose and rescale. Only "
            "models of vectors can be imported: train this one again in softac."
        )
