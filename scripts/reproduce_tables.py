"""From result files to the tables of docs/results.md. Every seed of the plan is shown, measured or not."""

import json
import re
from collections.abc import Callable, Iterable
from statistics import mean

from reproduce_plan import STUDIES, Failure, Json, Plan, Row

MISSING = "not measured"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |\n"

    return line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value < 10 else f"{value:.0f} s"


class Cells:
    """A row's results, as text."""

    def __init__(self, plan: Plan, row: Row) -> None:
        self.row = row
        self.results = [piece.result() for piece in plan.pieces(row)]
        self.logged = [piece.result() for piece in plan.pieces(row) if piece.logged]
        self.measured = [result for result in self.results if result]
        self.name = f"`{row.name}`"
        self.cards = listed(sorted({card for result in self.measured for card in result["cards"]}))

    def each(self, text_of: Callable[[Json], object], separator: str = ", ") -> str:
        if not self.measured:
            return MISSING
        return separator.join(str(text_of(result)) if result else MISSING for result in self.results)

    def errors(self, key: str) -> str:
        """Each seed's, and their mean once none is missing."""
        if key == "averaged_errors" and not (
            self.row.average and all(one[key] is not None for one in self.measured)
        ):
            return ""
        text = self.each(lambda result: result[key])
        if len(self.measured) < len(self.results):
            return text
        percent = mean(100 * result[key] / result["count"] for result in self.measured)
        return f"{text} ({percent:.2f}%)" if len(self.measured) == 1 else f"{text} (mean {percent:.3f}%)"

    def training(self) -> str:
        times = [sum(run["train_seconds"] for run in result["runs"]) for result in self.measured]
        return seconds(mean(times)) if times else ""

    def members(self) -> str:
        return self.each(lambda result: listed(run["errors"] for run in result["runs"]), "; ")

    def reached(self, index: int, key: str) -> str:
        def text_of(result: Json) -> str:
            time = result["runs"][0]["reached"][index][key]
            return "never" if time is None else seconds(time)

        return listed(text_of(result) if result else MISSING for result in self.logged)


def changes_of(changes: Json) -> str:
    return f"`{json.dumps(changes)}`" if changes else "none"


def tables(plan: Plan) -> dict[str, str]:
    everything = [Cells(plan, row) for row in plan.rows]

    def rows(*names: str) -> list[Cells]:
        return [one for one in everything if one.row.table in names]

    def published(one: Cells) -> list[str]:
        paper = one.row.paper
        return [f"{paper['error']:.2f}%", f"{paper['hours']} h"] if paper else ["", ""]

    def recipe(one: Cells) -> str:
        changes = f" with {changes_of(one.row.changes)}" if one.row.changes else ""
        return f"`{one.row.recipe}`{changes}" + (", in folds by group" if one.row.groups else "")

    def committee(one: Cells) -> str:
        if one.row.members:
            return listed(f"`{name}`" for name in one.row.members)
        variants = listed(map(changes_of, one.row.variants))
        return f"{recipe(one)}, from seed {listed(one.row.seeds)}, each with its changes: {variants}"

    def averaged(one: Cells) -> list[str]:
        return [one.errors("errors"), one.errors("averaged_errors"), one.training(), one.cards]

    def study(name: str) -> str:
        return table(
            ["Row", "Recipe", "Errors in each fold", "In all", "Averaged", "Training", "Card"],
            ([one.name, recipe(one), one.members(), *averaged(one)] for one in rows(name)),
        )

    levels = [
        (index, level, key) for index, level in enumerate(plan.thresholds) for key in ("first", "lasting")
    ]
    return {
        "paper": table(
            ["Preset", "Seeds", "Test errors", "Training", "Card", "The paper's error", "and time"],
            (
                [
                    one.name,
                    listed(one.row.seeds),
                    one.errors("errors"),
                    one.training(),
                    one.cards,
                    *published(one),
                ]
                for one in rows("paper")
            ),
        ),
        **{name: study(name) for name in STUDIES},
        "presets": table(
            ["Preset", "Seeds", "One pass", "Averaged", "Training", "Card"],
            ([one.name, listed(one.row.seeds), *averaged(one)] for one in rows("presets")),
        ),
        "committee": table(
            ["Members", "Their errors", "Committee", "Averaged", "Training", "Card"],
            ([committee(one), one.members(), *averaged(one)] for one in rows("committee")),
        ),
        "times": table(
            [
                "Preset",
                *(f"{'First at' if key == 'first' else 'Stays at'} {level:g}%" for _, level, key in levels),
            ],
            (
                [one.name, *(one.reached(index, key) for index, _, key in levels)]
                for one in rows("paper", "presets")
            ),
        ),
    }


def with_tables(page: str, plan: Plan) -> str:
    """Replaces what stands between `<!-- table NAME -->` and `<!-- end -->`."""
    try:
        made = tables(plan)
    except (KeyError, IndexError, TypeError) as error:
        raise Failure(f"a file in {plan.folder} lacks a figure: {error!r}") from error
    for name, text in made.items():
        marked = re.search(f"<!-- table {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if not marked:
            raise Failure(f"the page has no place for the table '{name}'")
        page = page[: marked.start(1)] + text + page[marked.end(1) :]
    return page
