"""Hands tables to the library, which matches their columns to a model's features and encodes them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptile import _core
from perceptile._errors import Error


def split_for_training(cells: NDArray[np.float64], names: Sequence[str]) -> _core.Split:
    """Each column counts from a middling value of its own, so that fp32 keeps a timestamp's last digits."""
    origins = []
    for column in cells.T:
        known = column[~np.isnan(column)]
        some = np.sort(known[:: len(known) // 100 + 1])
        origins.append(float(some[len(some) // 2]) if len(some) else 0.0)
    return _core.Split.of_table(np.ascontiguousarray(cells), names, origins, [[]] * len(names))


def split_of_table(samples: Any, model: _core.Model) -> _core.Split:
    """Takes rows, a data frame, or a dict of columns."""
    names, columns = _columns_of(samples)
    known = model.features
    features = _features_for(names, known)
    cells = np.full((len(columns[0]), len(columns)), np.nan)
    categories: list[list[str]] = [[] for _ in columns]
    for k, (column, feature) in enumerate(zip(columns, features, strict=True)):
        if feature is not None and feature.categories:
            index: dict[str, int] = {}
            codes = [index.setdefault("" if _is_gap(c) else _name_of(c), len(index)) for c in column]
            categories[k] = _core.spelt_as(feature.categories, list(index))
            cells[:, k] = [code if categories[k][code] else np.nan for code in codes]
        elif feature is not None or not known:
            cells[:, k] = _numbers_of(column, repr(names[k]) if names[k] else f"column {k + 1}")
    origins = [0.0 if feature is None or feature.categories else feature.mean for feature in features]
    return _core.Split.of_table(cells, names, origins, categories)


def _columns_of(samples: Any) -> tuple[list[str], list[NDArray[Any]]]:
    if isinstance(samples, Mapping):
        names, columns = [str(name) for name in samples], [_array_of(column) for column in samples.values()]
    elif hasattr(samples, "columns"):
        names = [name if isinstance(name, str) else "" for name in samples.columns]
        columns = [_array_of(samples[name]) for name in samples.columns]
    else:
        rows = _array_of(samples)
        if rows.ndim != 2:
            raise Error(f"the model takes a table as [rows, columns], not {list(rows.shape)}")
        names, columns = [""] * rows.shape[1], list(rows.T)
    if not columns or any(column.ndim != 1 or column.shape != columns[0].shape for column in columns):
        raise Error("a table needs at least one column, and one cell in each for every row")
    return names, columns


def _array_of(cells: Any) -> NDArray[Any]:
    """NumPy would turn the numbers and the NaNs of a list into text, if there is any beside them."""
    return np.array(cells, object) if isinstance(cells, list | tuple) else np.asarray(cells)


def _features_for(names: list[str], features: list[_core.Feature]) -> list[_core.Feature | None]:
    """The feature that each column could feed, which says whether its cells are numbers or names."""
    if all(names) and len(set(names)) == len(names) and all(feature.name for feature in features):
        exact = {feature.name: feature for feature in features}
        in_any_case = {feature.name.lower(): feature for feature in features}
        return [exact.get(name, in_any_case.get(name.lower())) for name in names]
    return [features[k] if k < len(features) else None for k in range(len(names))]


def _is_gap(cell: Any) -> bool:
    # pandas.NA is neither equal nor unequal to itself.
    return cell is None or not isinstance(same := cell == cell, bool | np.bool_) or not same or cell == ""


def _name_of(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float | np.floating) and float(cell).is_integer() else str(cell)


def _number_of(cell: Any) -> float:
    if isinstance(cell, str) and (number := _core.number_in(cell.strip())) is not None:
        return number
    return np.nan if _is_gap(cell) else float(cell)


def _numbers_of(column: NDArray[Any], name: str) -> NDArray[np.float64]:
    if column.dtype.kind in "biuf":
        numbers = column.astype(np.float64)
    else:
        try:
            numbers = np.array([_number_of(cell) for cell in column], np.float64)
        except (TypeError, ValueError) as error:
            raise Error(f"the model takes numbers as {name}: {error}") from None
    if np.isinf(numbers).any():
        raise Error(f"a cell of {name} is infinite")
    return numbers
