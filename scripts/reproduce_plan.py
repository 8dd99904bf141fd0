"""The runs behind docs/results.md, and the small files that keep their results."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from types import UnionType
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FORMAT_VERSION = 1
STUDIES = ("choices", "tuning")  # on held-out folds
TABLES = ("paper", *STUDIES, "presets", "committee")

Json = dict[str, Any]


class Failure(Exception):
    """Its message is for the user."""


def read_json(file: Path) -> Json:
    try:
        document = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise Failure(f"cannot read {file}: {error}") from error
    if not isinstance(document, dict) or document.get("format_version") != FORMAT_VERSION:
        raise Failure(f"{file} is not of format_version {FORMAT_VERSION}")
    return document


def write_whole(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_name(f".{file.name}.partial")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(file)


def merged(recipe: Json, changes: Json) -> Json:
    """Whether a change suits its setting is for the program to say."""
    return recipe | {
        key: merged(old, new) if isinstance(old := recipe.get(key), dict) and isinstance(new, dict) else new
        for key, new in changes.items()
    }


def require(what: str, value: object, kind: type | UnionType, words: str) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"{what} must be {words}")


def require_list(what: str, values: object, kind: type | UnionType, words: str) -> None:
    if not isinstance(values, list) or not all(isinstance(value, kind) for value in values):
        raise ValueError(f"{what} must be a list of {words}")


@dataclass(frozen=True)
class Row:
    """An entry of the plan's `rows`. docs/results.md describes the keys."""

    name: str
    table: str
    recipe: str = ""
    seeds: list[int] = field(default_factory=list)
    changes: Json = field(default_factory=dict)
    variants: list[Json] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    folds: int = 0
    groups: Json = field(default_factory=dict)
    average: int = 0
    logged: int | None = None
    paper: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.name.replace("-", "").isalnum():
            raise ValueError(f"the name {self.name!r} may have only letters, digits and hyphens")
        if self.table not in TABLES:
            raise ValueError(f"the table of {self.name} must be one of {', '.join(TABLES)}")
        if bool(self.folds) != (self.table in STUDIES):
            raise ValueError(f"{self.name}: studies, and no others, need folds")
        if bool(self.variants) + bool(self.members) != (self.table == "committee"):
            raise ValueError(f"{self.name}: committees, and no others, need either variants or members")
        require_list(f"the members of {self.name}", self.members, str, "names of pieces")
        if self.members and (self.recipe or self.seeds or self.changes):
            raise ValueError(f"{self.name} has members, which bring their own recipes and seeds")
        if not self.members:
            require(f"'recipe' of {self.name}", self.recipe or None, str, "a preset's name")
            require_list(f"the seeds of {self.name}", self.seeds or None, int, "whole numbers")
        require_list(f"the variants of {self.name}", self.variants, dict, "objects")
        for key in ("changes", "groups", "paper"):
            require(f"'{key}' of {self.name}", getattr(self, key), dict, "an object")
        for key, value in (("folds", self.folds), ("average", self.average), ("logged", self.logged or 0)):
            require(f"'{key}' of {self.name}", value, int, "a whole number")
        if self.groups:
            if not self.folds or not self.groups.keys() <= {"file", "column"}:
                raise ValueError(f"the groups of {self.name} need folds, and have only 'file' and 'column'")
            require(f"the groups' file of {self.name}", self.groups.get("file", ""), str, "a path")
            require(f"the groups' column of {self.name}", self.groups.get("column", 1), str | int, "a column")

    def recipes(self) -> list[Json]:
        """One for each variant, or just one; none if there is no such preset."""
        file = ROOT / "data" / "recipes" / f"{self.recipe}.json"
        if not file.exists():
            return []
        recipe = merged(json.loads(file.read_bytes()), self.changes)
        return [merged(recipe, variant) for variant in self.variants or [{}]]


@dataclass(frozen=True)
class Piece:
    """One result file: of one `perceptile train`, or with no seed, of a vote among other pieces' models."""

    plan: "Plan"
    row: Row
    seed: int | None

    @property
    def name(self) -> str:
        return self.row.name if self.seed is None else f"{self.row.name}-seed-{self.seed}"

    @property
    def file(self) -> Path:
        return self.plan.folder / f"{self.name}.json"

    @property
    def logged(self) -> bool:
        """Whether the times to the plan's thresholds are wanted. They cost a test after every epoch."""
        return self.seed in self.row.seeds[: self.row.logged]

    def members(self) -> list["Piece"]:
        nets = {one.name: one for one in self.plan.pieces() if one.row.table in ("paper", "presets")}
        if unknown := [name for name in self.row.members if name not in nets]:
            raise ValueError(f"the member {unknown[0]} of {self.name} is no piece with a single net")
        return [nets[name] for name in self.row.members]

    def absent_preset(self) -> str | None:
        return next((one.row.recipe for one in self.members() or [self] if not one.row.recipes()), None)

    def settings(self) -> Json:
        """All that its figures depend on, except the program and the card."""
        if self.row.members:
            return {"members": [one.settings() for one in self.members()], "average": self.row.average}
        return {
            "data": self.plan.data,
            "recipes": self.row.recipes(),
            "seed": self.seed,
            "folds": self.row.folds,
            "average": self.row.average,
            "thresholds": self.plan.thresholds if self.logged else [],
        } | ({"groups": self.row.groups} if self.row.groups else {})

    def result(self) -> Json | None:
        """None too if the plan or the preset has changed since it was measured."""
        result = read_json(self.file) if self.file.exists() else {}
        return result if result.get("settings") == self.settings() else None


@dataclass(frozen=True)
class Plan:
    folder: Path  # of the plan and the results
    data: str
    thresholds: list[float]
    rows: list[Row]

    def __post_init__(self) -> None:
        require("'data'", self.data, str, "a name or a path")
        require_list("'thresholds'", self.thresholds, int | float, "numbers")

    @staticmethod
    def load(folder: Path) -> "Plan":
        document = read_json(file := folder / "plan.json")
        try:
            rows = [Row(**row) for row in document["rows"]]
            plan = Plan(folder, document["data"], document["thresholds"], rows)
            names = [piece.name for piece in plan.pieces()]
            for piece in plan.pieces():
                piece.members()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Failure(f"{file} is not a plan: {error!r}") from error
        if len(set(names)) < len(names):
            raise Failure(f"{file} repeats a row's name or a seed")
        return plan

    def pieces(self, only: Row | None = None) -> list[Piece]:
        rows = [only] if only else self.rows
        return [Piece(self, row, seed) for row in rows for seed in row.seeds or (None,)]
