"""Builds an ONNX graph one operator at a time. Tensors go by their names."""

import itertools
from typing import Any

import numpy as np

# Those of ONNX 1.16, the first whose trees can test membership of a set.
_IR_VERSION = 10
_ML = "ai.onnx.ml"
_RUNTIME = "com.microsoft"
_OPERATOR_SETS = {"": 21, _ML: 5, _RUNTIME: 1}
_DOMAINS = {"LabelEncoder": _ML, "TreeEnsemble": _ML, "Tokenizer": _RUNTIME}


class Graph:
    def __init__(self, onnx: Any) -> None:
        self._onnx = onnx
        self._model = onnx.ModelProto(ir_version=_IR_VERSION, producer_name="hornbeam")
        self._graph = self._model.graph
        self._graph.name = "hornbeam"
        self._names: set[str] = set()
        self._numbers = itertools.count()

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def type_of(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _rows_of(self, name: str, dtype: Any, columns: int | None) -> Any:
        shape = ["rows"] if columns is None else ["rows", columns]
        return self._onnx.helper.make_tensor_value_info(name, self.type_of(dtype), shape)

    def add_input(self, name: str, dtype: Any, columns: int | None = None) -> str:
        """Inputs keep their names if they are added before anything else."""
        name = self._unused(name)
        self._graph.input.append(self._rows_of(name, dtype, columns))
        return name

    def add_output(self, name: str, matrix: str, dtype: Any, columns: int) -> None:
        """A matrix of one column becomes a vector, as in `predict`."""
        source = self.apply("Squeeze", matrix, np.array([1])) if columns == 1 else matrix
        name = self._unused(name)
        self._graph.node.append(self._onnx.helper.make_node("Identity", [source], [name]))
        self._graph.output.append(self._rows_of(name, dtype, None if columns == 1 else columns))

    def apply(
        self, operator: str, *operands: Any, results: int = 1, result: int = 0, **attributes: Any
    ) -> str:
        """One of the operator's results. An operand that is not a name is a NumPy constant."""
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        outputs = [self._unused(f"{operator}_{next(self._numbers)}") for _ in range(results)]
        domain = _DOMAINS.get(operator)
        node = self._graph.node.add(op_type=operator, input=inputs, output=outputs, domain=domain)
        for name, value in attributes.items():
            self._add_attribute(node, name, value)
        return outputs[result]

    def declare_matrix(self, name: str, dtype: Any) -> None:
        """For the result of an operator that ONNX itself does not know."""
        info = self._onnx.helper.make_tensor_value_info(name, self.type_of(dtype), ["rows", None])
        self._graph.value_info.append(info)

    def cast(self, values: str, dtype: Any) -> str:
        return self.apply("Cast", values, to=self.type_of(dtype))

    def _add_attribute(self, node: Any, name: str, value: Any) -> None:
        kinds = self._onnx.AttributeProto
        if not isinstance(value, np.ndarray):
            node.attribute.append(self._onnx.helper.make_attribute(name, value))
        # make_attribute would check the type of each of millions of values.
        elif value.dtype.kind == "f":
            node.attribute.add(name=name, type=kinds.FLOATS, floats=value.tolist())
        else:
            node.attribute.add(name=name, type=kinds.INTS, ints=value.astype(np.int64).tolist())

    def tensor(self, value: Any, name: str | None = None) -> Any:
        return self._onnx.numpy_helper.from_array(np.asarray(value), name)

    def constant(self, value: Any) -> str:
        name = self._unused(f"constant_{next(self._numbers)}")
        self._graph.initializer.append(self.tensor(value, name))
        return name

    def model(self, version: str, metadata: dict[str, str]) -> Any:
        self._model.producer_version = version
        for domain, number in _OPERATOR_SETS.items():
            if domain != _RUNTIME or any(node.domain == domain for node in self._graph.node):
                self._model.opset_import.add(domain=domain, version=number)
        self._onnx.helper.set_model_props(self._model, metadata)
        return self._model
