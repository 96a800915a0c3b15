"""TFLite's fused recurrent layers, from their first state and with the state carried."""

import itertools

import numpy as np
import onnx
import pytest

from tests.formats.tensorflow.litert import assert_close, assert_matches, interpret, noise
from tests.formats.tensorflow.model_files import Tflite, options
from tests.formats.tensorflow.three_ways import run
from tools.fuzz.runtime import open_session

RELU, TANH = 1, 4
BATCH, STEPS, WIDTH, CELLS = 2, 6, 3, 4


class Recurrent(Tflite):
    def __init__(self):
        super().__init__()
        self.seeds, self.states = itertools.count(), []

    def weights(self, *shape, dtype=np.float32, **scheme):
        values = np.random.default_rng(next(self.seeds)).uniform(-1, 1, shape) / scheme.get("scale", 1)
        return self.constant(values.astype(dtype), **scheme)

    def state(self, *shape, dtype=np.float32, **scheme):
        self.states.append(f"state{len(self.states)}")
        return self.tensor(self.states[-1], dtype, shape, isVariable=True, **scheme)

    def lstm_weights(self, parts=()):
        width = 2 if "projection" in parts else CELLS
        shapes = [(CELLS, WIDTH)] * 4 + [(CELLS,) if "diagonal" in parts else (CELLS, width)] * 4
        shapes += [(CELLS,) if "peepholes" in parts else None] * 3 + [(CELLS,)] * 4
        shapes += [(width, CELLS), (width,)] if "projection" in parts else [None] * 2
        absent = (0, 4, 8, 11) if "coupled" in parts else ()
        return [self.weights(*shape) if shape and at not in absent else -1 for at, shape in enumerate(shapes)]


def assert_carries(shapewright, model, shape, folder, dtype=np.float32, **limits):
    """The first run, and then three in a row with the state as inputs and outputs."""
    path, runs = model.write(folder), [{"x": x} for x in noise(dtype, 3, *shape)]
    assert_matches(shapewright, path, runs[0], folder, **limits)
    warning = shapewright("optimize", path, "-o", folder / "out.onnx").stderr
    assert "each run starts afresh" in warning
    assert all(f"'{name}'" in warning for name in model.states)
    results = list(interpret(path, *runs))
    cut = [
        "--inputs",
        "x",
        *model.states,
        "--outputs",
        *results[0],
        *(f"{name}/next" for name in model.states),
    ]
    shapewright("extract", path, *cut, "-o", folder / "piece.onnx")
    shapewright("infer", path, "-o", folder / "whole.onnx")
    stored = {tensor.name: tensor for tensor in onnx.load(folder / "whole.onnx").graph.initializer}
    state = {name: onnx.numpy_helper.to_array(stored[name]) for name in model.states}
    session = open_session(onnx.load(folder / "piece.onnx"), defaults=True)
    for inputs, wanted in zip(runs, results, strict=True):
        got = session(inputs | state)
        assert_close(got, wanted, "the piece", **limits)
        state = {name: got[f"{name}/next"] for name in state}


@pytest.mark.parametrize(
    "parts",
    [
        "plain",
        "time_major coupled peepholes",
        "projection norms peepholes",
        "diagonal",
        "one_step projection",
    ],
)
def test_an_lstm(shapewright, parts, tmp_path):
    model, is_step, time_major = Recurrent(), "one_step" in parts, "time_major" in parts
    shape = [BATCH, WIDTH] if is_step else [STEPS, BATCH, WIDTH] if time_major else [BATCH, STEPS, WIDTH]
    operands = [model.input("x", np.float32, shape), *model.lstm_weights(parts)]
    operands += [model.state(BATCH, 2 if "projection" in parts else CELLS), model.state(BATCH, CELLS)]
    operands += [model.weights(CELLS) if "norms" in parts else -1 for _ in range(4)]
    clips = {"fusedActivationFunction": TANH, "cellClip": 0.6, "projClip": 0.7}
    if is_step:
        model.op("LSTM", "y", operands, options("LSTM", **clips))
    else:
        clips |= {"timeMajor": time_major, "diagonalRecurrentTensors": "diagonal" in parts}
        model.op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM", "y", operands, options("UnidirectionalSequenceLSTM", **clips)
        )
    assert_carries(shapewright, model, shape, tmp_path)


def int8_lstm(steps):
    """The model, and the shape of its input."""
    model, shape, hidden = Recurrent(), [1, steps, WIDTH], {"scale": 1 / 128, "zero": -3}
    operands = [model.input("x", np.int8, shape, scale=0.1, zero=9)]
    operands += [
        model.weights(CELLS, width, dtype=np.int8, scale=1 / 127) for width in [WIDTH] * 4 + [CELLS] * 4
    ]
    operands += (
        [-1] * 3 + [model.weights(CELLS, dtype=np.int32, scale=0.1 / 127) for _ in range(4)] + [-1] * 2
    )
    operands += [
        model.state(1, CELLS, dtype=np.int8, **hidden),
        model.state(1, CELLS, dtype=np.int16, scale=2**-11),
    ]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=10)
    inner = [model.tensor("gate", np.float32, [0]) for _ in range(4)] + [
        model.tensor("hidden", np.int8, [0], **hidden)
    ]
    y = model.tensor("y", np.int8, **hidden)
    model.node("UNIDIRECTIONAL_SEQUENCE_LSTM", operands + [-1] * 4, [y], settings, intermediates=inner)
    return model, shape


@pytest.mark.parametrize("steps", [1, STEPS])
def test_an_int8_lstm_saturates_as_litert_does(shapewright, steps, tmp_path):
    assert_carries(shapewright, *int8_lstm(steps), tmp_path, np.int8, steps=1)


def test_an_int8_lstm_with_all_its_parts(shapewright, tmp_path):
    model, shape, state = Recurrent(), [1, STEPS, WIDTH], {"scale": 1 / 64, "zero": -3}
    narrow, wide = {"dtype": np.int8, "scale": 1 / 127}, {"dtype": np.int16, "scale": 2**-14}
    operands = [model.input("x", np.int8, shape, scale=0.01, zero=9)]
    operands += [model.weights(CELLS, width, **narrow) for width in [WIDTH] * 4 + [CELLS] * 4]
    operands += [model.weights(CELLS, **wide) for _ in range(3)]
    operands += [model.weights(CELLS, dtype=np.int32, scale=2**-24) for _ in range(4)]
    operands += [
        model.weights(CELLS, CELLS, **narrow),
        model.weights(CELLS, dtype=np.int32, scale=1 / 127 / 128),
    ]
    operands += [
        model.state(1, CELLS, dtype=np.int8, **state),
        model.state(1, CELLS, dtype=np.int16, scale=2**-11),
    ]
    operands += [model.weights(CELLS, **wide) for _ in range(4)]
    inner = [model.tensor("gate", np.int16, [0], scale=2**-11) for _ in range(4)]
    inner.append(model.tensor("hidden", np.int8, [0], scale=1 / 128))
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    y = model.tensor("y", np.int8, **state)
    model.node("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [y], settings, intermediates=inner)
    assert_carries(shapewright, model, shape, tmp_path, np.int8, steps=2)


def test_an_lstm_of_floats_may_have_int8_weights(shapewright, tmp_path):
    model, shape = Recurrent(), [1, STEPS, WIDTH]
    operands = [model.input("x", np.float32, shape)]
    operands += [
        model.weights(CELLS, width, dtype=np.int8, scale=1 / 127) for width in [WIDTH] * 4 + [CELLS] * 4
    ]
    operands += [-1] * 3 + [model.weights(CELLS) for _ in range(4)] + [-1] * 2
    operands += [model.state(1, CELLS), model.state(1, CELLS)]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", "y", operands, settings)
    assert_carries(shapewright, model, shape, tmp_path, tolerance=0.01)


@pytest.mark.parametrize("merges", [False, True])
def test_layers_that_go_both_ways(shapewright, merges, tmp_path):
    model, shape = Recurrent(), [STEPS, BATCH, WIDTH] if merges else [BATCH, STEPS, WIDTH]
    x = model.input("x", np.float32, shape)
    settings = {"fusedActivationFunction": TANH, "mergeOutputs": merges, "timeMajor": merges}

    def outputs(name):
        return [model.tensor(f"{name}{way}", np.float32) for way in range(2 - merges)]

    def plain():
        return [
            model.weights(CELLS, WIDTH),
            model.weights(CELLS, CELLS),
            model.weights(CELLS),
            model.state(BATCH, CELLS),
        ]

    operands = [x, *model.lstm_weights(), *model.lstm_weights("peepholes")]
    operands += [model.state(BATCH, CELLS) for _ in range(4)] + [-1] * 9
    model.node(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        operands,
        outputs("lstm"),
        options("BidirectionalSequenceLSTM", **settings),
    )
    operands = [x, *plain(), *plain(), -1, -1, -1]
    model.node(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        operands,
        outputs("rnn"),
        options("BidirectionalSequenceRNN", **settings),
    )
    one_way = options("SequenceRNN", timeMajor=merges, fusedActivationFunction=RELU)
    model.op("UNIDIRECTIONAL_SEQUENCE_RNN", "one_way", [x, *plain()], one_way)
    assert_carries(shapewright, model, shape, tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_an_svdf(shapewright, dtype, tmp_path):
    def stored(kind, scale):
        return {"dtype": kind, "scale": scale} if dtype == np.int8 else {"dtype": np.float32}

    model, filters, memory = Recurrent(), 6, 4
    operands = [
        model.input("x", shape=[BATCH, WIDTH], **stored(np.int8, 0.01)),
        model.weights(filters, WIDTH, **stored(np.int8, 1 / 127)),
        model.weights(filters, memory, **stored(np.int16, 1e-3)),
        model.weights(filters // 2, **stored(np.int32, 1e-6)),
        model.state(BATCH, filters * memory, **stored(np.int16, 1e-3)),
    ]
    model.op(
        "SVDF", "y", operands, options("SVDF", rank=2, fusedActivationFunction=RELU), **stored(np.int8, 0.03)
    )
    assert_carries(shapewright, model, [BATCH, WIDTH], tmp_path, dtype, steps=1)


def test_an_open_batch_starts_each_row_afresh(shapewright, tmp_path):
    model, x = Recurrent(), noise(np.float32, 3, STEPS, WIDTH)
    operands = [model.input("x", np.float32, [-1, -1, WIDTH]), *model.lstm_weights()]
    operands += [model.state(1, CELLS), model.state(1, CELLS)]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", "y", operands, settings)
    path = model.write(tmp_path)
    rows = [next(interpret(path, {"x": row[None]}))["y"] for row in x]
    assert_close(run(shapewright, path, {"x": x}, tmp_path), {"y": np.concatenate(rows)}, "run")


def test_a_variable_starts_as_call_once_leaves_it(shapewright, tmp_path):
    def handle(graph, name):
        return graph.op(
            "VAR_HANDLE",
            "handle",
            [],
            options("VarHandle", container="", sharedName=name),
            "RESOURCE",
            shape=[],
        )

    model = Recurrent()
    start = model.subgraph()
    for name, value in {
        "window": np.float32([1, 2, 3]),
        "place": np.int32([0]),
        "gain": np.float32([2]),
    }.items():
        start.node("ASSIGN_VARIABLE", [handle(start, name), value], [])
    model.node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    window, place, gain = (handle(model, name) for name in ("window", "place", "gain"))
    old = model.op("READ_VARIABLE", "old", [window], shape=[3])
    at = model.op("READ_VARIABLE", "at", [place], dtype=np.int32, shape=[1])
    new = model.op("DYNAMIC_UPDATE_SLICE", "new", [old, model.input("x", np.float32, [1]), at], shape=[3])
    model.node("ASSIGN_VARIABLE", [window, new], [])
    model.node(
        "ASSIGN_VARIABLE",
        [place, model.op("ADD", "later", [at, np.int32([1])], options("Add"), np.int32)],
        [],
    )
    factors = [
        model.op("READ_VARIABLE", "read", [each], shape=[size]) for each, size in ((window, 3), (gain, 1))
    ]
    model.op("MUL", "y", factors, options("Mul"))
    model.states = ["window", "place"]
    assert_carries(shapewright, model, [1], tmp_path)
