"""Seeded single nodes on awkward constants: whatever `optimize` folds must be what ONNX Runtime gives."""

import numpy as np
import onnx
import pytest
from kernel_samples_test import reference_outputs
from op_samples import FLOATS, MAKERS, NUMBERS, SIGNED, TYPES, UNSIGNED, Draw, Sample, model_of

OPSETS = [17, 23]
SAMPLES_PER_OPSET = 30
# `optimize` never folds these.
UNFOLDED = {"Attention", "ConvInteger", "GRU", "GridSample", "LSTM", "NonMaxSuppression", "RNN", "RoiAlign"}


def cast(draw, op):
    source, target = draw.choice(TYPES), draw.choice(TYPES)
    edges = [-1.5, -0.5, 127.5, 128, 256, 2049.0000001, 65520, 2**31, 2**32, 2**63, 2**64, np.nan]
    with np.errstate(all="ignore"):
        data = (
            draw.fill([1], source, lambda: draw.choice(edges)) if source in FLOATS else draw.wild([2], source)
        )
    return Sample([data], {"to": onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))})


def power(draw, op):
    dtype = draw.choice(["int32", "int64"])
    exponent = draw.between([1], -2, draw.choice([3, 40]), draw.choice([dtype, "float32"]))
    return Sample([draw.between([draw.randint(1, 2)], -3, draw.choice([3, 2**21]), dtype), exponent])


def shift(draw, op):
    dtype = draw.choice(UNSIGNED)
    distance = draw.between([1], 0, draw.choice([7, 70]), dtype)
    return Sample([draw.wild([9], dtype), distance], {"direction": draw.choice(["LEFT", "RIGHT"])})


def top_k(draw, op):
    data = draw.small([draw.randint(4, 9)], draw.choice(NUMBERS))
    return Sample([data, draw.between([1], 0, 4)], {"largest": draw.flag(), "sorted": draw.flag()}, 2)


def scatter_nd(draw, op):
    dtype = draw.choice(["float32", *SIGNED])
    inputs = [draw.small([4, 2], dtype), draw.between([2, 1], -4, 3), draw.small([2, 2], dtype)]
    return Sample(inputs, {"reduction": draw.choice(["none", "add", "mul"])})


OWN_MAKERS = {"Cast": cast, "Pow": power, "BitShift": shift, "TopK": top_k, "ScatterND": scatter_nd}


def awkward_samples(op, opset):
    """In every other one, a few elements of the first input go to the edges of its type."""
    draw = Draw(f"folding {op} {opset}")
    draw.opset = opset
    makers = [table[op] for table in (MAKERS, OWN_MAKERS) if op in table]
    for _ in range(SAMPLES_PER_OPSET):
        sample = draw.choice(makers)(draw, op)
        data = sample.inputs[0]
        if op != "Range" and data.size and draw.flag():
            data.flat[[draw.randrange(data.size) for _ in range(2)]] = draw.wild([2], data.dtype.name)
        yield sample


def assert_same(found, wanted, what):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), what
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(found, wanted, err_msg=what)
        return
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4, err_msg=what)
    zeros = (found == 0) & (wanted == 0)
    np.testing.assert_array_equal(np.signbit(found)[zeros], np.signbit(wanted)[zeros], err_msg=what)


def folded_values(shapewright, folder, nodes, feeds, opset):
    onnx.save(model_of(nodes, feeds, opset, stored=True), folder / "model.onnx")
    shapewright("optimize", "model.onnx", "-o", "out.onnx", cwd=folder)
    graph = onnx.load(folder / "out.onnx").graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    stored |= {
        n.output[0]: stored[n.input[0]]
        for n in graph.node
        if n.op_type == "Identity" and n.input[0] in stored
    }
    return {name: onnx.numpy_helper.to_array(tensor) for name, tensor in stored.items()}


@pytest.mark.parametrize("op", sorted({*MAKERS, *OWN_MAKERS} - UNFOLDED))
def test_what_is_folded_matches_onnx_runtime(op, shapewright, tmp_path):
    compared = 0
    for opset in OPSETS:
        nodes, feeds, wanted = [], {}, {}
        for index, sample in enumerate(awkward_samples(op, opset)):
            node, own_feeds = sample.node(op, f"s{index}_"), sample.feeds(f"s{index}_")
            if outputs := reference_outputs(node, own_feeds, opset):
                nodes.append(node)
                feeds |= own_feeds
                wanted |= {name: (data, sample) for name, data in zip(node.output, outputs, strict=True)}
        found = folded_values(shapewright, tmp_path, nodes, feeds, opset) if nodes else {}
        for name in wanted.keys() & found.keys():
            assert_same(found[name], wanted[name][0], f"{name} at opset {opset}: {wanted[name][1]}")
            compared += 1
    assert compared > 0
