"""Checks the annotations inside If and Loop against the shapes that ONNX Runtime computes there.

Each region gets one more output, its trace: a vector with a record `tag, dimensions..., -1` for the entry
into the region and for each annotated tensor in it, followed by the traces of the regions that it ran.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


@dataclass
class Probe:
    region: tuple  # the path of region numbers from the main graph
    name: str | None = None  # None for the entry into the region
    dims: list | None = None


def vector(name):
    return helper.make_tensor_value_info(name, TensorProto.INT64, None)


class Tracer:
    def __init__(self, model, score):
        self.score = score
        self.probes = []
        self.numbers = itertools.count()
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.output = self.trace(self.model.graph, ())
        self.model.graph.output.append(vector(self.output))

    def new_name(self):
        return f"trace:{next(self.numbers)}"

    def add(self, graph, op, *inputs, **attributes):
        graph.node.append(helper.make_node(op, inputs, [self.new_name()], **attributes))
        return graph.node[-1].output[0]

    def constant(self, graph, *values):
        return self.add(graph, "Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def record(self, graph, probe):
        self.probes.append(probe)
        shape = [self.add(graph, "Shape", probe.name)] if probe.name else []
        return [self.constant(graph, len(self.probes) - 1), *shape, self.constant(graph, -1)]

    def trace(self, graph, region, earlier=()):
        """Returns the name of the graph's trace."""
        nodes = list(graph.node)
        parts = [*earlier, *self.record(graph, Probe(region))]
        for value in [*graph.input, *graph.value_info, *graph.output]:
            if (dims := self.score.dims_of(value)) is not None:
                parts += self.record(graph, Probe(region, value.name, dims))
        for node in nodes:
            if node.op_type == "If":
                parts.append(self.trace_if(node, region))
            elif node.op_type == "Loop":
                parts.append(self.trace_loop(graph, node, region))
        return self.add(graph, "Concat", *parts, axis=0)

    def trace_if(self, node, region):
        for branch in node.attribute:
            branch.g.output.append(vector(self.trace(branch.g, (*region, next(self.numbers)))))
        node.output.append(self.new_name())
        return node.output[-1]

    def trace_loop(self, graph, node, region):
        """The trace is one more carried value, to which each trip appends."""
        body, carried = node.attribute[0].g, len(node.input) - 2
        so_far = self.new_name()
        body.output.insert(1 + carried, vector(self.trace(body, (*region, next(self.numbers)), [so_far])))
        body.input.append(vector(so_far))
        node.input.append(self.constant(graph))
        node.output.insert(carried, self.new_name())
        return node.output[carried]

    def records(self, trace):
        while trace:
            end = trace.index(-1)
            yield self.probes[trace[0]], trace[1:end]
            trace = trace[end + 1 :]

    def compare(self, trace, given):
        """Yields `probe, fault or None`. A fresh symbol keeps its size for one run of its region."""
        scopes = {}
        for probe, shape in self.records(trace):
            if probe.name is None:
                scopes[probe.region] = dict(scopes[probe.region[:-1]] if probe.region else given)
                continue
            sizes = scopes[probe.region]
            fault = f"{probe.name}: annotated {probe.dims}, really {shape} at {given}"
            if len(shape) != len(probe.dims):
                yield probe, fault
                continue
            for dim, size in zip(probe.dims, shape, strict=True):
                if isinstance(dim, str) and dim.isidentifier():
                    sizes.setdefault(dim, size)
                if dim is not None and (value := self.score.evaluate(dim, sizes)) is not None:
                    yield probe, None if value == size else fault


def check_regions(model, runs, score):
    """Returns how many dimensions in regions were compared, and the faults. A run is `binding, arrays`."""
    tracer = Tracer(model, score)
    session = score.session(tracer.model)
    results = []
    for binding, arrays in runs:
        trace = session.run([tracer.output], arrays)[0].tolist()
        given = score.input_sizes(model, arrays, binding)
        results += [fault for probe, fault in tracer.compare(trace, given) if probe.region]
    return len(results), [fault for fault in results if fault]
