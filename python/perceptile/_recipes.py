"""The forms in which Python gives a recipe."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from perceptile import _core
from perceptile._errors import Error

RecipeLike: TypeAlias = str | Mapping[str, Any] | None


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise Error(f"a recipe cannot hold a {type(value).__name__}")


def as_json(recipe: RecipeLike) -> str:
    """Takes a preset's name, JSON text, the same as a dict, or None for the defaults."""
    if recipe is None:
        return "{}"
    if isinstance(recipe, str):
        return recipe if recipe.lstrip().startswith("{") else _core.preset(recipe)
    if isinstance(recipe, Mapping):
        return json.dumps(recipe, default=_plain)
    raise Error(f"a recipe is a preset's name, JSON text, a dict or None, not a {type(recipe).__name__}")
