"""Seeded random cases of ops, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper


class Graph:
    """Many independent cases in one model, because starting a process costs more than a case."""

    def __init__(self):
        self.random, self.opset = np.random.default_rng(5), 23
        self.nodes, self.constants, self.outputs, self.feeds = [], [], {}, {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def shape(self, rank):
        dims = [self.pick(1, 2, 3, 5) for _ in range(rank)]
        dims[self.pick(-1, -1, 0)] = self.pick(1, 3, 7, 8, 9, 17, 64, 150)
        return dims

    def feed(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(array)
        return name

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def normal(self, shape, scale=1.0):
        return (scale * self.random.standard_normal(shape)).astype(np.float32)

    def operand(self, shape, scale=1.0):
        """A tensor that reaches the kernel dense, transposed, or as a slice of a larger one."""
        kind = self.pick("dense", "dense", "transposed", "sliced") if shape else "dense"
        if kind == "transposed":
            order = self.random.permutation(len(shape))
            stored = self.feed(self.normal([shape[axis] for axis in np.argsort(order)], scale))
            return self.node("Transpose", [stored], perm=order.tolist())[0]
        if kind == "sliced":
            axis, step = self.random.integers(len(shape)), self.pick(1, 1, 2, -1)
            larger = [dim * abs(step) + 1 if each == axis else dim for each, dim in enumerate(shape)]
            bounds = [1, 10**6, axis, step] if step > 0 else [-1, 0, axis, step]
            stored = self.feed(self.normal(larger, scale))
            return self.node("Slice", [stored, *(self.constant([bound]) for bound in bounds)])[0]
        return self.feed(self.normal(shape, scale))

    def weights(self, shape, scale=1.0):
        """Stored, so that they are packed once, or given with each run."""
        return self.pick(self.constant, self.constant, self.feed)(self.normal(shape, scale))

    def node(self, op, inputs, count=1, **attributes):
        outputs = [f"y{len(self.nodes)}_{index}" for index in range(count)]
        domain, _, name = op.rpartition(".")
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain or None, **attributes))
        return outputs

    def case(self, op, inputs, count=1, **attributes):
        self.outputs |= dict.fromkeys(self.node(op, inputs, count, **attributes), f"{op} {attributes}")

    def model(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "cases", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def assert_close(made, wanted, about):
    np.testing.assert_allclose(made, wanted, 1e-4, 2e-5, err_msg=about, strict=True)


def compare(family, count, shapewright, folder, judge=assert_close):
    """Runs so many cases of the family, with one thread and with two."""
    graph = Graph()
    for _ in range(count):
        family(graph)
    onnx.save(graph.model(), folder / "model.onnx")
    np.savez(folder / "in.npz", **graph.feeds)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")  # or it saturates without VNNI
    wanted = ort.InferenceSession(folder / "model.onnx", options).run(None, graph.feeds)
    for threads in 1, 2:
        shapewright(
            "run", "model.onnx", "--inputs=in.npz", "--outputs=out.npz", f"--threads={threads}", cwd=folder
        )
        made = np.load(folder / "out.npz")
        for (name, about), array in zip(graph.outputs.items(), wanted, strict=True):
            judge(made[name], array, f"{name}: {about}")
