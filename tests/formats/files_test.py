"""Loading and saving lose nothing, as the onnx package reads the files, and fail cleanly."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.node_cases import node_cases

DATA_FIELDS = ("float_data", "int32_data", "int64_data", "uint64_data", "double_data")
WEIGHT = np.arange(1000, dtype=np.float32)


@pytest.fixture(scope="session")
def copy(pytestconfig):
    """Runs copy_model. With `error`, it must fail with one line that says so."""
    command = pytestconfig.getoption("--shapewright").resolve().with_name("copy_model")

    def run(source, target, error=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300, **options}
        result = subprocess.run([command, source, target], check=False, **options)
        message = result.stderr.decode()
        assert result.returncode == (1 if error else 0), message
        if error:
            assert error in message
            assert message.count("\n") == 1
            assert message.startswith((str(source), str(target)))
        return result.stdout

    return run


def normalise(message):
    """Removes the freedoms of encoding: typed or raw data, empty or absent, the order of annotations."""
    if isinstance(message, TensorProto) and message.data_type != TensorProto.STRING:
        message.raw_data = numpy_helper.from_array(numpy_helper.to_array(message)).raw_data
        for name in (*DATA_FIELDS, "data_location"):
            message.ClearField(name)
    if isinstance(message, onnx.GraphProto):
        listed = {value.name for value in [*message.input, *message.output]}
        kept = sorted((v for v in message.value_info if v.name not in listed), key=lambda v: v.name)
        del message.value_info[:]
        message.value_info.extend(kept)
        message.node.sort(key=lambda node: list(node.output))
    for field, value in message.ListFields():
        if field.message_type:
            for item in value if field.is_repeated else [value]:
                normalise(item)
        elif value == "":
            message.ClearField(field.name)
    return message


def check_round_trip(copy, source, folder):
    direct, text, indirect = folder / "direct.onnx", folder / "text.swg", folder / "indirect.onnx"
    copy(source, direct)
    copy(source, text)
    copy(text, indirect)
    expected, found = (normalise(onnx.load(path)).SerializeToString() for path in (source, direct))
    assert found == expected, source
    assert indirect.read_bytes() == direct.read_bytes(), source


def vector(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"])


def make_model(nodes=(), initializers=(), **graph_fields):
    nodes = nodes or [helper.make_node("Neg", ["x"], ["y"])]
    graph = helper.make_graph(nodes, "g", [vector("x")], [vector("y")], initializers, **graph_fields)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def save(model, path):
    """Unlike onnx.save, leaves references to external data alone."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def external(name, element, dims, **entries):
    tensor = TensorProto(name=name, data_type=element, dims=dims, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def save_with_data(path, file, **entries):
    """y = (x + w)[start:], with w and start both external."""
    nodes = [
        helper.make_node("Add", ["x", "w"], ["s"]),
        helper.make_node("Slice", ["s", "start", "end"], ["y"]),
    ]
    weight = external("w", TensorProto.FLOAT, [1000], **{"location": file, "offset": 8, **entries})
    start = external("start", TensorProto.INT64, [1], location=file, length=8)
    model = make_model(nodes, [weight, start, numpy_helper.from_array(np.array([1000]), "end")])
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "m"
    save(model, path)
    (path.parent / file).write_bytes(np.int64(990).tobytes() + WEIGHT.tobytes())
    return path


def check_runs_with_data(path):
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    np.testing.assert_array_equal(session.run(None, {"x": WEIGHT})[0], 2 * WEIGHT[990:])


def test_shared_models_round_trip(copy, shared_model, tmp_path):
    check_round_trip(copy, shared_model, tmp_path)


def test_the_models_that_onnx_ships_round_trip(copy, tmp_path):
    shipped = sorted((Path(onnx.__file__).parent / "backend/test/data").glob("*/*/model.onnx"))
    assert shipped
    for source in shipped:
        check_round_trip(copy, source, tmp_path)
    assert len(node_cases()) > 2000
    for case in node_cases():
        (tmp_path / "case.onnx").write_bytes(case.serialized)
        check_round_trip(copy, tmp_path / "case.onnx", tmp_path)


def test_typed_fields_of_every_element_type_become_raw_bytes(copy, tmp_path):
    tensors = [helper.make_tensor("words", TensorProto.STRING, [2], [b"a", "é".encode()])]
    for element in set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING}:
        values = np.array([1, -2, 0, -1, 1]).astype(helper.tensor_dtype_to_np_dtype(element))
        tensors.append(helper.make_tensor(f"t{element}", element, [5], values))
        tensors.append(helper.make_tensor(f"empty{element}", element, [0, 2], values[:0]))
    assert not any(tensor.raw_data for tensor in tensors)
    check_round_trip(copy, save(make_model(initializers=tensors), tmp_path / "in.onnx"), tmp_path)


def test_what_the_engine_does_not_interpret_passes_through(copy, tmp_path):
    def tensor(values, name=""):
        return numpy_helper.from_array(np.array(values), name)

    def sparse(name):
        return helper.make_sparse_tensor(tensor([1.5, 2.5], name), tensor([1, 5]), [2, 3])

    def mark(message):
        for field, value in message.ListFields():
            if field.message_type and field.name not in ("opset_import", "metadata_props"):
                for item in value if field.is_repeated else [value]:
                    mark(item)
        for name in {"doc_string", "denotation"} & set(message.DESCRIPTOR.fields_by_name):
            setattr(message, name, "note\n\0é")
        message.MergeFromString(b"\xc0\x3e\x07")  # field 1000, which ONNX does not have

    kind = helper.make_sequence_type_proto(vector("").type)
    branch = helper.make_graph([helper.make_node("Neg", ["x"], ["z"])], "b", [], [vector("z")])
    attributes = {"ts": [tensor([1], "a")], "t": tensor([2], "b"), "gs": [branch, branch], "s": sparse("c")}
    attributes |= {"ss": [sparse("d")], "tp": kind, "tps": [kind], "fs": [float("nan"), -0.0], "b": b"\xff"}
    node = helper.make_node(
        "F", ["x", "", "few"], ["", "y", "opaque"], domain="local", overload="v", **attributes
    )
    opaque = onnx.ValueInfoProto(name="opaque", type={"opaque_type": {"domain": "d", "name": "n"}})
    model = make_model([node], [tensor([3], "x")], sparse_initializer=[sparse("few")], value_info=[opaque])
    model.graph.quantization_annotation.add(tensor_name="x")
    model.training_info.add().algorithm.CopyFrom(branch)
    helper.set_model_props(model, {"": "no key", "key": ""})
    inner = helper.make_node("LeakyRelu", ["p"], ["q"])
    inner.attribute.add(name="alpha", ref_attr_name="a", type=onnx.AttributeProto.FLOAT)
    defaults = [helper.make_attribute("d", 0), helper.make_attribute("body", make_model().graph)]
    model.functions.append(
        helper.make_function(
            "local",
            "F",
            ["p"],
            ["q"],
            [inner],
            model.opset_import,
            ["a"],
            defaults,
            "doc",
            "v",
            [vector("q")],
        )
    )
    mark(model)
    check_round_trip(copy, save(model, tmp_path / "in.onnx"), tmp_path)


def test_sloppy_but_meaningful_files_are_written_plainly(copy, tmp_path):
    weight = numpy_helper.from_array(WEIGHT, "w")
    plain = make_model([helper.make_node("Softmax", ["x"], ["y"], axis=0)], [weight])
    sloppy = make_model(
        [helper.make_node("Softmax", ["x"], ["y"], axis=0, domain="ai.onnx")], [weight, weight]
    )
    sloppy.opset_import[0].domain = "ai.onnx"
    sloppy.graph.node[0].attribute[0].ClearField("type")
    sloppy.graph.value_info.append(vector("gone"))
    copy(save(sloppy, tmp_path / "in.onnx"), tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx") == plain


def test_external_data_follows_the_model_and_small_tensors_move_into_it(copy, tmp_path):
    source = save_with_data(tmp_path / "in/model.onnx", "weights.bin")
    copy(source, tmp_path / "out.onnx")
    (tmp_path / "in/weights.bin").unlink()
    assert (tmp_path / "out.onnx.data").read_bytes() == WEIGHT.tobytes()
    check_runs_with_data(tmp_path / "out.onnx")


def test_saving_never_touches_the_data_of_the_input(copy, tmp_path):
    source = save_with_data(tmp_path / "model.onnx", "model.onnx.data")
    data = tmp_path / "model.onnx.data"
    before = data.read_bytes()
    copy(source, data, error="holds the input's weights")
    copy(source, source)
    assert data.read_bytes() == before
    check_runs_with_data(source)


def test_a_model_and_its_data_may_be_links_into_a_download_cache(copy, tmp_path):
    save_with_data(tmp_path / "blobs/1", "model.data")
    (tmp_path / "blobs/model.data").rename(tmp_path / "blobs/2")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot/model.data").symlink_to("../blobs/2")
    copy("model.onnx", tmp_path / "out.onnx", cwd=tmp_path / "snapshot")
    check_runs_with_data(tmp_path / "out.onnx")


@pytest.mark.parametrize("model_blob", ["blobs/aa/1", "repository/blobs/small"])
def test_the_blobs_may_lie_in_the_store_that_repositories_share(copy, tmp_path, model_blob):
    """The layout of huggingface_hub 2.8, which leaves small files in the repository's own blobs."""

    def place(path):
        (tmp_path / "hub" / path).parent.mkdir(parents=True, exist_ok=True)
        return tmp_path / "hub" / path

    source = save_with_data(tmp_path / "model.onnx", "model.data")
    for name, blob in {"model.onnx": model_blob, "model.data": "blobs/bb/2"}.items():
        place(blob).write_bytes((tmp_path / name).read_bytes())
        place(f"repository/blobs/{name}").symlink_to(f"../../{blob}")
        place(f"repository/snapshots/main/{name}").symlink_to(f"../../blobs/{name}")
    cached = place("repository/snapshots/main/model.onnx")
    copy(cached, tmp_path / "out.onnx", error="a link that leads outside")
    place("blobs/.huggingface-shared-blobs").write_text("1\n")
    copy(cached, tmp_path / "out.onnx")
    check_runs_with_data(tmp_path / "out.onnx")

    stranger = save(onnx.load(source, load_external_data=False), tmp_path / "stranger/model.onnx")
    stranger.with_suffix(".data").symlink_to(place("blobs/bb/2"))
    copy(stranger, tmp_path / "out.onnx", error="a link that leads outside")


@pytest.mark.parametrize(
    ("entries", "error"),
    [
        ({"location": "../other.bin"}, "initializer 'w': external data '../other.bin': it lies outside"),
        ({"location": "a/../../other.bin"}, "outside the model's folder"),
        ({"location": "{folder}/other.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "a link that leads outside"),
        ({"location": "pointer.bin"}, "Git LFS pointer"),
        ({"location": "absent.bin"}, "No such file"),
        ({"location": "."}, "not a regular file"),
        ({"location": ""}, "no file name"),
        ({"offset": 9}, "it has 4008 bytes, too few for 4000 at offset 9"),
        ({"offset": 2**64 - 1}, "too few"),
        ({"offset": -1}, "no number of bytes"),
        ({"length": 16}, "float32[1000] needs 4000 bytes of data, but has 16"),
    ],
)
def test_bad_references_to_external_data_are_refused(copy, tmp_path, entries, error):
    entries = {key: str(value).format(folder=tmp_path) for key, value in entries.items()}
    source = save_with_data(tmp_path / "in/model.onnx", "weights.bin", **entries)
    (tmp_path / "other.bin").write_bytes(bytes(5000))
    (tmp_path / "in/pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "in/link.bin").symlink_to("../other.bin")
    copy(source, tmp_path / "out.onnx", error=error)
    assert not (tmp_path / "out.onnx").exists()


def test_a_model_over_2_gib_moves_its_weights_out(copy, tmp_path):
    source, target = tmp_path / "in.swg", tmp_path / "out.onnx"
    source.write_text("shapewright graph 1 opset 18 graph { a = uint8[2147483000]{0} b = int32[1000]{7} }")
    copy(source, target)
    try:
        weights = onnx.load(target, load_external_data=False).graph.initializer
        assert [tensor.data_location for tensor in weights] == [TensorProto.EXTERNAL] * 2
        np.testing.assert_array_equal(numpy_helper.to_array(weights[1], str(tmp_path)), np.full(1000, 7))
    finally:
        (tmp_path / "out.onnx.data").unlink()


def test_streams_are_written_to_and_not_replaced(copy, tmp_path):
    source = save_with_data(tmp_path / "model.onnx", "weights.bin")
    stdout = tmp_path / "stdout"  # so that a fault here replaces this link, not the machine's
    stdout.symlink_to("/dev/stdout")
    whole = copy(source, stdout)
    check_runs_with_data(whole)
    assert copy("/dev/stdin", stdout, input=whole) == whole
    with (tmp_path / "log").open("wb", buffering=0) as log:
        log.write(b"before")
        copy(source, stdout, stdout=log)
    assert (tmp_path / "log").read_bytes() == b"before" + whole
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        copy(source, pipe)
        assert reader.read() == whole
    assert pipe.is_fifo()


def test_replacing_a_file_keeps_its_mode_and_the_links_to_it(copy, tmp_path):
    source, link, real = save(make_model(), tmp_path / "in.onnx"), tmp_path / "link", tmp_path / "real"
    real.touch(mode=0o600)
    link.symlink_to("real")
    copy(source, link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert real.read_bytes() == source.read_bytes()


def test_a_failed_write_leaves_nothing_and_loses_nothing(copy, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    source = save_with_data(tmp_path / "model.onnx", "weights.bin")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for target in (source, tmp_path / "new.onnx", tmp_path / "new.swg"):
        copy(source, target, error="cannot write: File too large", preexec_fn=limit_file_size)
    copy(source, tmp_path / "absent/out.onnx", error="cannot write: No such file")
    copy(source, tmp_path, error="cannot write: Is a directory")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_cut_anywhere_is_refused(copy, tmp_path):
    whole = make_model().SerializeToString()
    for length in range(1, len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        copy(tmp_path / "cut.onnx", tmp_path / "out.onnx", error="truncated")
