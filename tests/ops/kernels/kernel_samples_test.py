"""Seeded single nodes against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from op_samples import MAKERS, model_of, samples

OPSETS = [17, 23]
SAMPLES_PER_OPSET = 40


def reference_outputs(node, feeds, opset):
    """Nothing if ONNX Runtime refuses the node, as it does many of the types."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        model = model_of([node], feeds, opset).SerializeToString()
        return onnxruntime.InferenceSession(model, options).run(None, feeds)
    except Exception:  # its errors share no narrower base class
        return None


def assert_same(found, wanted, what):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), what
    if wanted.dtype.kind == "f":
        tolerance = 1e-2 if wanted.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, err_msg=what)
    else:
        np.testing.assert_array_equal(found, wanted, err_msg=what)


@pytest.mark.parametrize("op", sorted(MAKERS))
def test_op_matches_onnx_runtime(op, shapewright, tmp_path):
    compared = 0
    for opset in OPSETS:
        nodes, feeds, wanted = [], {}, {}
        for index, sample in enumerate(samples(op, opset, SAMPLES_PER_OPSET)):
            node, own_feeds = sample.node(op, f"s{index}_"), sample.feeds(f"s{index}_")
            if outputs := reference_outputs(node, own_feeds, opset):
                nodes.append(node)
                feeds |= own_feeds
                wanted |= {name: (data, sample) for name, data in zip(node.output, outputs, strict=True)}
        if not nodes:
            continue
        onnx.save(model_of(nodes, feeds, opset), tmp_path / "model.onnx")
        np.savez(tmp_path / "in.npz", **feeds)
        shapewright("run", "model.onnx", "--inputs", "in.npz", "--outputs", "out.npz", cwd=tmp_path)
        with np.load(tmp_path / "out.npz") as found:
            for name, (data, sample) in wanted.items():
                assert_same(found[name], data, f"{name} at opset {opset}: {sample}")
        compared += len(nodes)
    assert compared >= 5
