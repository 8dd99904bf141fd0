"""Writes a model as an ONNX graph."""

import itertools
import json
import math
from os import PathLike
from typing import Any

import numpy as np

from perceptile import _core
from perceptile._errors import Error
from perceptile._model import Model, native_model

# The first in which Equal compares strings.
OPSET = 19


class _Graph:
    """Values are known by their names. An operand that is not a name becomes a constant."""

    def __init__(self) -> None:
        import onnx  # an optional dependency

        self.onnx = onnx
        self.graph = onnx.GraphProto(name="perceptile")
        self._numbers = itertools.count()

    def input(self, name: str, dtype: type, *sizes: int) -> str:
        self.graph.input.append(self._described(name, dtype, *sizes))
        return name

    def output(self, name: str, value: str, dtype: type, *sizes: int) -> None:
        self.graph.node.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self.graph.output.append(self._described(name, dtype, *sizes))

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = f"{operator.lower()}_{next(self._numbers)}"
        self.graph.node.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, value: str, dtype: type) -> str:
        return self.apply("Cast", value, to=self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, value: Any) -> str:
        name = f"constant_{next(self._numbers)}"
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.graph.initializer.append(self.onnx.numpy_helper.from_array(array, name))
        return name

    def _described(self, name: str, dtype: type, *sizes: int) -> Any:
        element = self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.onnx.helper.make_tensor_value_info(name, element, ["rows", *sizes])


def _image_inputs(graph: _Graph, mapping: _core.InputMapping) -> str:
    if mapping.deskew or mapping.ink_width:
        raise Error("cannot export 'deskew' or 'ink_width', which give each image a warp of its own")
    padding = mapping.padding
    images = graph.input("images", np.float32, mapping.height - padding, mapping.width - padding)
    if padding:
        before, after = padding // 2, padding - padding // 2
        images = graph.apply("Pad", images, np.array([0, before, before, 0, after, after], np.int64))
    return graph.apply(
        "Add", graph.apply("Mul", graph.apply("Flatten", images), mapping.scale), mapping.offset
    )


def _table_inputs(graph: _Graph, features: list[_core.Feature]) -> str:
    """Encodes all columns of a kind at once, and then gathers the results in the net's order."""
    numeric = [(k, feature) for k, feature in enumerate(features) if not feature.categories]
    named = [(k, feature) for k, feature in enumerate(features) if feature.categories]
    parts: list[str] = []
    # For each column of the parts, its feature and its category. None is a number, and "" marks a gap.
    meanings: list[tuple[int, str | None]] = []
    if numeric:
        numbers = graph.input("numbers", np.float64, len(numeric))
        gaps = graph.apply("IsNaN", graph.cast(numbers, np.float32))
        centred = graph.apply("Sub", numbers, np.array([feature.mean for _, feature in numeric]))
        scaled = graph.apply("Div", centred, np.array([feature.deviation for _, feature in numeric]))
        parts += [
            graph.apply("Where", gaps, 0.0, graph.cast(scaled, np.float32)),
            graph.cast(gaps, np.float32),
        ]
        meanings += [(k, meaning) for meaning in (None, "") for k, _ in numeric]
    if named:
        tests = [
            (column, k, name)
            for column, (k, feature) in enumerate(named)
            for name in [*feature.categories, ""]
        ]
        columns = np.array([column for column, _, _ in tests], np.int64)
        cells = graph.apply("Gather", graph.input("categories", object, len(named)), columns, axis=1)
        matches = graph.apply("Equal", cells, np.array([name for _, _, name in tests], object))
        parts.append(graph.cast(matches, np.float32))
        meanings += [(k, name) for _, k, name in tests]

    place = {meaning: column for column, meaning in enumerate(meanings)}
    order = []
    for k, feature in enumerate(features):
        order += [place[k, name] for name in feature.categories] or [place[k, None]]
        order += [place[k, ""]] if feature.marks_gaps else []
    return graph.apply("Gather", graph.apply("Concat", *parts, axis=1), np.array(order, np.int64), axis=1)


def _activated(graph: _Graph, activation: str, z: str) -> str:
    match activation:
        case "relu" | "sigmoid" | "tanh":
            return graph.apply(activation.capitalize(), z)
        case "scaled-tanh":
            return graph.apply("Mul", graph.apply("Tanh", graph.apply("Mul", z, 0.6666)), 1.7159)
        case "silu":
            return graph.apply("Mul", z, graph.apply("Sigmoid", z))
        case "gelu":
            erf = graph.apply("Erf", graph.apply("Div", z, math.sqrt(2)))
            return graph.apply("Mul", graph.apply("Mul", z, graph.apply("Add", erf, 1.0)), 0.5)
    raise Error(f"cannot export the activation '{activation}'")


def _layers(graph: _Graph, model: _core.Model, x: str) -> str:
    rest = model.parameters.ravel()
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(model.widths)):
        weights, biases, rest = np.split(rest, [outputs * inputs, outputs * (inputs + 1)])
        below = _activated(graph, model.activation, x) if layer > 0 else x
        x = graph.apply("Gemm", below, weights.reshape(outputs, inputs), biases, transB=1)
    return x


def export_onnx(model: Model, file: str | PathLike[str]) -> None:
    """Writes the net and its input mapping. docs/guide/python.md lists the graph's inputs and outputs."""
    native = native_model(model)
    if native.parameters.nbytes >= 2**31:
        raise Error("cannot export a model of 2 GiB or more, which is the limit of an ONNX file")
    graph = _Graph()
    if model.input_kind == "images":
        x = _image_inputs(graph, native.input)
    elif model.input_kind == "table":
        x = _table_inputs(graph, native.features)
    else:
        x = graph.input("inputs", np.float32, model.widths[0])
    scores = _layers(graph, native, x)
    if targets := native.targets:
        scaled = graph.apply(
            "Mul", graph.cast(scores, np.float64), np.array([target.deviation for target in targets])
        )
        values = graph.apply("Add", scaled, np.array([target.mean for target in targets]))
        graph.output("values", values, np.float64, len(targets))
    else:
        graph.output("scores", scores, np.float32, model.widths[-1])

    helper = graph.onnx.helper
    opsets = [helper.make_opsetid("", OPSET)]
    version = helper.find_min_ir_version_for(opsets)
    exported = helper.make_model(
        graph.graph, opset_imports=opsets, ir_version=version, producer_name="perceptile"
    )
    names = {
        "class_names": model.class_names,
        "numbers": [feature.name for feature in model.features if not feature.categories],
        "categories": [feature.name for feature in model.features if feature.categories],
    }
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in names.items() if value})
    graph.onnx.save_model(exported, file, format="protobuf")
