"""Writes random loops in C, CUDA and Fortran, as material for `perceptile-translate coverify --train`."""

import argparse
import random
import re
from dataclasses import dataclass
from pathlib import Path

ARRAYS = "a b c x y z u v w in out src dst data buf vals grad result input output left right A B C X Y"
SCALARS = "alpha beta s k0 scale factor gain offset eps lo hi rate dt t c0 coef limit level"
SIZES = "n N len count size num length total m M rows cols width height nx ny dim"
COUNTERS = "i j k idx p q r t0 ii row col e"
VERBS = "add mix apply update compute make scale blend fold map adjust step calc do merge shift weigh set"
NOUNS = "values vec array field signal grid terms cells rates items table pair flux layer samples points"
FUNCTIONS = [
    "sin({})",
    "cos({})",
    "tanh({})",
    "fabs({})",
    "sqrt(fabs({}))",
    "exp(-fabs({}))",
    "fmax({}, {})",
    "fmin({}, {})",
]


def is_sum(formula: str) -> bool:
    while (bare := re.sub(r"\([^()]*\)|\[[^[\]]*\]", "", formula)) != formula:
        formula = bare
    return " + " in formula or " - " in formula


@dataclass
class Loop:
    counter: str
    size: str
    margin: int = 0  # the iterations that are left out at each end


class Function:
    """One function's names and types, and the random pieces of its body."""

    def __init__(self, rng: random.Random, language: str) -> None:
        self.rng, self.language = rng, language
        self.type = rng.choice(["float"] * 5 + ["double"] * 3 + ["int"] * 2)
        self.name = rng.choice(["{}_{}", "{1}_{0}", "{}{}"]).format(self.word(VERBS), self.word(NOUNS))
        self.taken: set[str] = set()
        self.sizes: list[str] = []
        self.scalars: list[str] = []
        self.arrays: dict[str, str] = {}  # the extent of each
        self.written: set[str] = set()

    def word(self, words: str) -> str:
        return self.rng.choice(words.split())

    def fresh(self, words: str) -> str:
        while (name := self.word(words)).lower() in self.taken:
            pass
        self.taken.add(name.lower())
        return name

    def loop(self) -> Loop:
        self.sizes.append(self.fresh(SIZES))
        return Loop(self.fresh(COUNTERS), self.sizes[-1])

    def element(self, loops: list[Loop], *, writes: bool = False) -> str:
        array = self.fresh(ARRAYS)
        self.arrays[array] = ", ".join(loop.size for loop in reversed(loops))
        self.written |= {array} if writes else set()
        shift = self.rng.choice(["", " - 1", " + 1"]) if loops[-1].margin and not writes else ""
        index = loops[-1].counter + shift
        if self.language == "fortran":
            return f"{array}({', '.join([index] + [loop.counter for loop in loops[:-1]])})"
        if len(loops) == 2:
            return f"{array}[{loops[0].counter} * {loops[1].size} + {index}]"
        if self.language == "c" and not shift and self.rng.random() < 0.15:
            if self.rng.random() < 0.3:
                return f"{array}[2 * {index} + 1]"
            self.sizes.append("inc" + array)
            return f"{array}[{index} * inc{array}]"
        return f"{array}[{index}]"

    def constant(self) -> str:
        if self.rng.random() < 0.6:
            self.scalars.append(self.fresh(SCALARS))
            return self.scalars[-1]
        if self.type == "int":
            return str(self.rng.choice([1, 2, 3, 7, 16, 255]))
        return self.word("1.0 2.0 0.5 0.25 3.0 0.1") + "f" * (
            self.type == "float" and self.language != "fortran"
        )

    def formula(self, operands: list[str]) -> str:
        """Uses each operand."""
        if len(operands) > 1:
            cut = self.rng.randrange(1, len(operands))
            parts = [self.formula(operands[:cut]), self.formula(operands[cut:])]
            sign = self.word("+ + - * *")
            return f" {sign} ".join(f"({part})" if sign != "+" and is_sum(part) else part for part in parts)
        if self.type == "int" or self.rng.random() < 0.85:
            return operands[0]
        form = self.rng.choice(FUNCTIONS)
        if self.language == "fortran":
            form = form.replace("fabs", "abs").replace("fm", "m")
        elif self.type == "float":
            form = form.replace("(", "f(")
        return form.format(operands[0], self.constant() if "," in form else "")

    def statements(self, loops: list[Loop]) -> list[str]:
        rng = self.rng
        target = self.element(loops, writes=True)
        inputs = [
            self.element(rng.choice([loops, loops, loops[:1], loops[-1:]]))
            for _ in range(rng.choice([1, 1, 2, 2, 3]))
        ]
        operands = (
            inputs
            + [self.constant() for _ in range(rng.choice([0, 1, 1, 2]))]
            + [target] * (rng.random() < 0.2)
        )
        rng.shuffle(operands)
        value, kind = self.formula(operands), rng.random()
        if self.language == "fortran":
            return [f"{target} = {value}"]
        if kind < 0.15:
            local = self.fresh("tmp val d v0 cur diff")
            return [
                f"{self.type} {local} = {value};",
                f"{target} = {self.formula([local, self.constant(), local])};",
            ]
        test = f"{inputs[0]} {self.word('< > >= <=')} {rng.choice(['0', '0', '1'])}"
        if kind < 0.25:
            return [f"{target} = {test} ? {value} : {self.constant()};"]
        if kind < 0.32:
            return [f"if ({test}) {target} = {value};"]
        if kind < 0.4:
            return [f"if ({test})", f"  {target} = {value};", "else", f"  {target} = {self.constant()};"]
        more = self.statements(loops) if kind > 0.9 and len(self.arrays) < 5 else []
        return [f"{target} {self.word('= = = += -= *=')} {value};", *more]

    def around(self, loop: Loop, body: list[str]) -> list[str]:
        name, limit = loop.counter, loop.size + " - 1" * loop.margin
        inner = ["  " + line for line in body]
        if self.language == "fortran":
            return [f"do {name} = {1 + loop.margin}, {limit}", *inner, "end do"]
        step = self.rng.choice([f"{name}++", f"++{name}"])
        head = f"for (int {name} = {loop.margin}; {name} < {limit}; {step})"
        return [head, *inner] if len(body) == 1 and self.rng.random() < 0.6 else [head + " {", *inner, "}"]

    def row_sum(self, rows: Loop, columns: Loop) -> list[str]:
        total = self.fresh("sum acc tot dot")
        terms = [self.element([rows, columns])] + [self.element([columns])] * self.rng.randrange(2)
        inner = self.around(columns, [f"{total} += {self.formula(terms)};"])
        result = self.formula([total] + [self.constant() for _ in range(self.rng.randrange(2))])
        return [f"{self.type} {total} = 0;", *inner, f"{self.element([rows], writes=True)} = {result};"]

    def parameters(self) -> list[tuple[str, str]]:
        is_const = self.rng.random() < 0.8
        star = self.rng.choice(["* ", " *"])
        groups = [
            [("int ", size) for size in self.sizes],
            [(self.type + " ", scalar) for scalar in self.scalars],
            [
                ("const " * (is_const and name not in self.written) + self.type + star, name)
                for name in self.rng.sample(list(self.arrays), len(self.arrays))
            ],
        ]
        self.rng.shuffle(groups)
        return [parameter for group in groups for parameter in group]

    def text(self) -> str:
        loops = [
            self.loop()
            for _ in range(self.rng.choice([1, 1, 1, 1, 2, 2] if self.language != "cuda" else [1]))
        ]
        loops[-1].margin = int(self.rng.random() < 0.15)
        if self.language == "c" and len(loops) == 2 and self.rng.random() < 0.4:
            body = self.row_sum(loops[0], loops.pop(1))
        else:
            body = self.statements(loops)
        if self.language == "cuda":
            return self.as_cuda(loops[0], body)
        for loop in reversed(loops):
            body = self.around(loop, body)
        return self.as_fortran(loops, body) if self.language == "fortran" else self.as_c(loops, body)

    def as_c(self, loops: list[Loop], body: list[str]) -> str:
        rng = self.rng
        declared = ", ".join(kind + name for kind, name in self.parameters())
        if rng.random() < 0.25:
            for loop in loops:
                body = [line.replace(f"(int {loop.counter} =", f"({loop.counter} =") for line in body]
            body.insert(0, f"int {', '.join(loop.counter for loop in loops)};")
        indent = " " * rng.choice([2, 4])
        lines = [indent * (1 + (len(line) - len(line.lstrip())) // 2) + line.lstrip() for line in body]
        uses_math = any(form[:3] in line for form in FUNCTIONS for line in body)
        head = (
            "#include <math.h>\n\n" * uses_math + f"void {self.name}({declared})" + rng.choice([" {", "\n{"])
        )
        return "\n".join([head, *lines, "}", ""])

    def as_cuda(self, loop: Loop, body: list[str]) -> str:
        parameters = self.parameters()
        declared = ", ".join(kind + name for kind, name in parameters)
        first = self.rng.choice(
            ["blockIdx.x * blockDim.x + threadIdx.x", "threadIdx.x + blockDim.x * blockIdx.x"]
        )
        name, size, threads = loop.counter, loop.size, self.rng.choice([128, 256])
        test = f"{name} > 0 && {name} < {size} - 1" if loop.margin else f"{name} < {size}"
        inner = ["  " + line for line in body]
        forms = [
            [f"int {name} = {first};", f"if ({test}) {{", *inner, "}"],
            [f"int {name} = {first};", f"if ({name} >= {size}) return;", *body],
            [f"for (int {name} = {first}; {test}; {name} += gridDim.x * blockDim.x) {{", *inner, "}"],
        ]
        lines = forms[0] if loop.margin else self.rng.choice(forms)
        arguments = ", ".join(name for _, name in parameters)
        return "\n".join([
            f"__global__ void {self.name}_kernel({declared}) {{",
            *("  " + line for line in lines),
            "}\n",
            f"void {self.name}({declared}) {{",
            f"  {self.name}_kernel<<<({size} + {threads - 1}) / {threads}, {threads}>>>({arguments});",
            "}\n",
        ])  # fmt: skip

    def as_fortran(self, loops: list[Loop], body: list[str]) -> str:
        kind = {"float": "real", "double": "double precision", "int": "integer"}[self.type]
        lines = ["implicit none", f"integer, intent(in) :: {', '.join(self.sizes)}"]
        lines += [f"{kind}, intent(in) :: {scalar}" for scalar in self.scalars]
        for name, extent in self.arrays.items():
            lines.append(f"{kind}, intent({'inout' if name in self.written else 'in'}) :: {name}({extent})")
        lines += [f"integer :: {', '.join(loop.counter for loop in loops)}", *body]
        head = f"subroutine {self.name}({', '.join(name for _, name in self.parameters())})"
        return "\n".join([head, *("  " + line for line in lines), f"end subroutine {self.name}", ""]).lower()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for language, count in (("c", 200), ("cuda", 24), ("fortran", 40)):
        parser.add_argument(f"--{language}", type=int, default=count, metavar="COUNT")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for language, extension in (("c", "c"), ("cuda", "cu"), ("fortran", "f90")):
        for number in range(getattr(arguments, language)):
            function = Function(random.Random(f"{arguments.seed} {language} {number}"), language)
            (arguments.folder / f"{language}_{number}.{extension}").write_text(function.text())


if __name__ == "__main__":
    main()
