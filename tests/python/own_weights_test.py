"""A graph and an executor do not depend on the files that they came from."""

import numpy as np
import pytest

import shapewright as sw
from tests.formats.weighted import added_by, contents, write_adder

ZERO = {"x": np.zeros(1, np.float32)}


@pytest.mark.parametrize("data", [None, "m.data"])
def test_a_graph_may_be_written_over_its_own_file_by_any_writer(tmp_path, data):
    path = write_adder(tmp_path / "m.onnx", 7, data, length=100_000)
    graph = sw.load(path)
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    with path.open("wb") as stream:
        stream.write(graph.to_bytes())
    assert added_by(path) == 7


@pytest.mark.parametrize("data", [None, "m.data"])
def test_an_executor_keeps_its_results_when_its_files_change(tmp_path, data):
    path = write_adder(tmp_path / "m.onnx", 7, data, length=100_000)
    used, unused = sw.Executor(path), sw.Executor(sw.load(path).optimize()[0])
    used.run(ZERO)
    write_adder(path, 8, data, length=100_000)
    assert [set(each.run(ZERO)["y"]) for each in (used, unused, sw.Executor(path))] == [{7}, {7}, {8}]


def test_saving_guards_names_as_the_command_does(tmp_path):
    path = write_adder(tmp_path / "m.onnx", 7, "m.onnx.data")
    before = contents(tmp_path)
    with pytest.raises(sw.Error, match="stands for JSON"):
        sw.load(path).save(tmp_path / "m.json")
    assert contents(tmp_path) == before
    for _ in range(2):
        sw.load(path).save(path)
    assert added_by(path) == 7
    assert contents(tmp_path)["m.onnx.data"] == before["m.onnx.data"]
