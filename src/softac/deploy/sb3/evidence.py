"""Whether a model was trained behind a VecNormalize. Its zip does not say, but holds clues.

It keeps the observation that the actor saw last, and an "original" one. Behind a VecNormalize,
that is the same observation before it was normalised. Otherwise it is the one from a step before,
so that the two differ proves nothing. Both are pickles, which are compared and never decoded.
"""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from softac.deploy.sb3.model import Model, input_sizes
from softac.deploy.sb3.normaliser import holds_normaliser
from softac.deploy.sb3.spaces import Shown, numbers_in

_FILE_NAME = re.compile(r"vec_?normali[sz]e", re.IGNORECASE)
_FEWEST_ENTRIES = 3  # two are often of one size by chance
_EVEN, _UNEVEN = 2.0, 4.0  # ratios of the largest to the smallest
_UNIT_SIZES = 0.2, 3.0  # what `input_sizes` makes of standard scores lies within these
_NO_BOUND = 1e15


def rules_out_normaliser(model: Model, shown: list[Shown]) -> bool:
    boxes = [leaf for leaf in shown if leaf.kind == "numbers"]
    if not boxes:
        return True  # VecNormalize takes nothing else
    seen, original = _last_pickles(model)
    if not seen or not original:
        return False
    # From version 2 at the latest, what is normalised comes out as float32, in half the bytes.
    halves = model.version[:2] not in ("0.", "1.") and all(b.dtype == "float64" for b in boxes)
    return seen == original or (halves and len(seen) == len(original))


def sign_in_zip(model: Model, shown: list[Shown]) -> str | None:
    """A reason to think that there was one, as a clause."""
    seen, original = _last_pickles(model)
    if seen and original and len(seen) != len(original):
        return "its last observation was converted to another dtype on its way to the actor"
    for leaf in shown:
        if leaf.keys and leaf.kind == "numbers" and _left_its_bounds(model, leaf):
            return f"its last observation[{leaf.keys[0]!r}] reached the actor outside its bounds"
    if len(shown) == 1 and _looks_standardised(model, shown[0]):
        return "its critics' inputs were all of one size, though their bounds are far apart"
    return None


def sign_beside(path: Path, env: str) -> str | None:
    """The same, from the files near the model. The RL Zoo's are in a folder named for the env."""
    for folder in (path.parent, path.with_suffix(""), path.parent / env.replace("/", "-")):
        for file in sorted(folder.glob("*.pkl")):
            if _FILE_NAME.search(file.name) or holds_normaliser(file):
                return f"{file} lies beside it"
    return None


def _last_observations(model: Model) -> list[dict[str, Any]]:
    return [model.data.get(name) or {} for name in ("_last_obs", "_last_original_obs")]


def _last_pickles(model: Model) -> list[str]:
    return [record.get(":serialized:", "") for record in _last_observations(model)]


def _left_its_bounds(model: Model, leaf: Shown) -> bool:
    """Only a Dict's entries are printed beside the pickle."""
    printed = [str(record.get(str(leaf.keys[0]), "...")) for record in _last_observations(model)]
    if any("..." in text or "nan" in text for text in printed):
        return False
    seen, original = (numbers_in(text).reshape(model.data["n_envs"], -1) for text in printed)
    return leaf.holds(original) and not leaf.holds(seen)


def _looks_standardised(model: Model, leaf: Shown) -> bool:
    """Strict, so that a plain model is seldom taken for one. A miss still gets a warning."""
    entries, sizes = math.prod(leaf.shape), input_sizes(model)
    low, high = numbers_in(leaf.low), numbers_in(leaf.high)
    if sizes is None or sizes.ndim != 1 or not low.size == high.size == entries >= _FEWEST_ENTRIES:
        return False
    reach, sizes = np.maximum(np.abs(low), np.abs(high)), sizes[:entries]
    uneven_bounds = _UNEVEN * reach.min() <= reach.max() < _NO_BOUND
    least, most = _UNIT_SIZES
    return bool(uneven_bounds and least < sizes.max() < min(_EVEN * sizes.min(), most))
