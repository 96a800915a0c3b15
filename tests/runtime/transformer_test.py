"""Attention, and the ops that ONNX Runtime's transformer optimizer writes, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tests.runtime.cases import Graph, compare

MS = "com.microsoft."


def sizes(g):
    """The batch, the heads, the queries, the past, and the width of a head."""
    return g.pick(1, 2), g.pick(1, 2, 4), g.pick(1, 1, 3, 55), g.pick(0, 2, 70), g.pick(16, 16, 48, 80)


def spelled_out(g):
    batch, heads, length, past, _ = sizes(g)
    lead, width, keys = g.pick([batch, heads], [heads]), g.pick(1, 7, 32, 70), length + past
    scores = g.node("MatMul", [g.operand([*lead, length, width]), g.operand([*lead, width, keys], 0.3)])
    scores = g.pick(scores, g.node(g.pick("Mul", "Div"), [*scores, g.constant(np.float32(1.5))]))
    mask = g.operand(g.pick([keys], [length, keys], [heads, length, 1], []))
    scores = g.pick(scores, g.node("Add", g.pick([*scores, mask], [mask, *scores])))
    g.case(
        "MatMul",
        [*g.node("Softmax", scores, axis=g.pick(-1, -1, -2)), g.operand([*lead, keys, g.pick(3, 16, 80)])],
    )


def standard(g):
    batch, heads, length, past, width = sizes(g)
    shared = g.pick(1, heads)
    parts = [g.operand([batch, length, count * width], 0.5) for count in (heads, shared, shared)]
    mask = g.pick(
        "",
        g.operand([length, past + length]),
        g.feed(np.arange(length * (past + length)).reshape(length, -1) % (past + length) != 1),
    )
    pasts = [g.feed(g.normal([batch, shared, past, width])) for _ in range(2)]
    g.case(
        "Attention",
        [*parts, mask, *pasts],
        3,
        q_num_heads=heads,
        kv_num_heads=shared,
        is_causal=g.pick(0, 1),
        softcap=g.pick(0.0, 2.0),
    )
    turn = {"interleaved": g.pick(0, 1), "num_heads": heads, "rotary_embedding_dim": g.pick(8, width)}
    tables = [g.weights([90, turn["rotary_embedding_dim"] // 2]) for _ in range(2)]
    positions = g.feed(g.random.integers(0, 90, [batch, length]))
    g.case("RotaryEmbedding", [parts[0], *tables, positions], **turn)
    g.case(MS + "RotaryEmbedding", [parts[0], g.pick(positions, g.feed([3])), *tables], **turn)


def key_mask(g, batch, length, keys):
    ends = g.random.integers(1, keys + 1, batch).astype(np.int32)
    flags = (np.arange(keys) < ends[:, None]).astype(np.int32)
    return g.pick("", g.feed(ends), g.feed(flags), g.feed(flags[:, None].repeat(length, 1)))


def fused(g):
    batch, heads, length, past, width = sizes(g)
    hidden, keys = heads * width, past + length
    form = {"num_heads": heads, "unidirectional": g.pick(0, 1)}
    parts = [g.operand([batch, length, hidden], 0.5) for _ in range(3)]
    mask, bias = key_mask(g, batch, length, keys), g.pick("", g.operand([1, heads, length, keys]))
    pasts = [g.feed(g.normal([batch, heads, past, width])) for _ in range(2)]
    g.case(
        MS + "MultiHeadAttention",
        [*parts, g.pick("", g.weights([3 * hidden])), mask, bias, *pasts],
        3,
        **form,
    )
    both = g.feed(g.normal([2, batch, heads, past, width])) if past else ""
    operands = [parts[0], g.weights([hidden, 3 * hidden], 0.1), g.weights([3 * hidden])]
    g.case(MS + "Attention", [*operands, mask, both, "" if past else bias], 2 if past else 1, **form)
    integers = [
        g.feed(g.random.integers(0, 255, [batch, length, hidden], np.uint8)),
        g.constant(g.random.integers(-60, 60, [hidden, 3 * hidden], np.int8)),
    ]
    numbers = [
        g.constant(np.float32(0.01)),
        g.constant(np.float32(0.001)),
        mask,
        g.feed(np.uint8(120)),
        g.constant(np.int8(0)),
    ]
    g.case(MS + "QAttention", [*integers, operands[2], *numbers, both], 2 if past else 1, **form)


def grouped(g):
    batch, heads, length, past, width = sizes(g)
    batch, shared = 1 if past and length > 1 else batch, g.pick(1, heads)
    total, counts = past + length, (heads, shared, shared)
    packed = [g.feed(g.normal([batch, length, sum(counts) * width], 0.5)), "", ""]
    parts = g.pick(packed, [g.operand([batch, length, count * width], 0.5) for count in counts])
    pasts = [g.feed(g.normal([batch, shared, past, width])) for _ in range(2)]
    lasts = np.int32([total - 1, total - 1 - (past > 0)][:batch])
    tables = [g.constant(g.normal([130, width // 2], 0.7)) for _ in range(2)]
    extras = ["", g.pick("", g.operand([1, heads, length, total])), g.pick("", "", g.weights([heads]))]
    form = {
        "do_rotary": g.pick(0, 1),
        "rotary_interleaved": g.pick(0, 1),
        "local_window_size": g.pick(-1, -1, 2, 30),
        "softcap": g.pick(0.0, 3.0),
        "smooth_softmax": g.pick(0, 0, 1),
    }
    operands = [*parts, *pasts, g.feed(lasts), g.feed(np.int32(total)), *tables, *extras]
    g.case(MS + "GroupQueryAttention", operands, 3, num_heads=heads, kv_num_heads=shared, **form)


def normalizations(g):
    batch, length, width = g.pick(1, 2), g.pick(1, 5), g.pick(3, 16, 70)
    x, skip = g.operand([batch, length, width]), g.operand([g.pick(1, batch), length, width])
    scale, shift, bias = (g.weights([width]) for _ in range(3))
    for op, factors in (
        ("SkipLayerNormalization", [scale, shift]),
        ("SkipSimplifiedLayerNormalization", [scale]),
    ):
        outputs = g.node(MS + op, [x, skip, *factors, g.pick("", bias)], 4, epsilon=0.01)
        g.case("Sum", [outputs[0], outputs[3]])
    g.case(MS + "FastGelu", [x, g.pick("", bias)])
    ids = [g.feed(g.random.integers(0, 6, [batch, length], np.int32)) for _ in range(2)]
    mask = g.feed((np.arange(length) < g.random.integers(1, 6, [batch, 1])).astype(np.int32))
    g.case(
        MS + "EmbedLayerNormalization",
        [*ids, *(g.weights([6, width]) for _ in range(3)), scale, shift, mask],
        3,
        epsilon=0.01,
    )


@pytest.mark.parametrize("family", [spelled_out, standard, fused, grouped, normalizations])
def test_kernels_match_onnx_runtime(family, shapewright, tmp_path):
    compare(family, 40, shapewright, tmp_path)


@pytest.mark.parametrize(
    ("last", "rows", "complaint"),
    [
        (9, 8, "its seqlens_k is 9"),
        (-3, 8, "its seqlens_k is -3"),
        (3, 2, "index 3 is out of range for a table of 2 rows"),
    ],
)
def test_lengths_that_pass_a_cache_or_a_table_are_refused(last, rows, complaint, shapewright, tmp_path):
    g = Graph()
    past, table = g.feed(g.normal([1, 1, 3, 16])), g.constant(g.normal([rows, 8]))
    operands = [
        g.feed(g.normal([1, 1, 48])),
        "",
        "",
        past,
        past,
        g.feed(np.int32([last])),
        g.feed(np.int32(4)),
        table,
        table,
    ]
    g.case(MS + "GroupQueryAttention", operands, 3, num_heads=1, kv_num_heads=1, do_rotary=1)
    onnx.save(g.model(), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **g.feeds)
    result = shapewright("run", "model.onnx", "--inputs=in.npz", cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr
