"""Holds a model against onnx's checker and ONNX Runtime."""

import onnx
import onnxruntime


def checked_session(model, optimized=False):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def results(session, feeds):
    return dict(zip((value.name for value in session.get_outputs()), session.run(None, feeds), strict=True))
