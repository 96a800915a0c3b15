"""Saving where files already are: no model loses its data, whatever links there are and wherever it stops."""

import itertools
import os
import shutil
import signal
import subprocess

import onnx
import pytest
from onnx import helper

from tests.formats.weighted import added_by, contents, write_adder


@pytest.fixture(scope="session")
def save(pytestconfig):
    """Runs copy_model, with the keywords in its environment."""
    command = pytestconfig.getoption("--shapewright").resolve().with_name("copy_model")

    def run(source, target, check=True, **settings):
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        return subprocess.run(
            [command, source, target], env=environment, check=check, stdout=subprocess.PIPE, text=True
        )

    return run


@pytest.fixture
def adder(tmp_path):
    return lambda number: write_adder(tmp_path / f"sources/{number}.onnx", number, f"{number}.bin")


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/m.onnx"


def test_runs_in_place_leave_the_data_of_an_original_that_is_kept_elsewhere(save, out):
    original = write_adder(out, 1, "m.onnx.data").read_bytes()
    for _ in range(5):
        save(out, out)
        assert added_by(out) == 1
    assert len(contents(out.parent)) == 4  # two new data files take turns
    out.write_bytes(original)
    assert added_by(out) == 1


@pytest.mark.parametrize("keep", [shutil.copy, os.rename, os.link])
@pytest.mark.parametrize("name", ["kept.onnx", ".m.onnx.bak"])
def test_a_model_that_was_kept_beside_the_output_keeps_its_data(save, adder, out, keep, name):
    save(adder(1), out)
    keep(out, out.with_name(name))
    for number in (2, 3):
        save(adder(number), out)
        assert (added_by(out.with_name(name)), added_by(out)) == (1, number)
    assert set(contents(out.parent)) == {name, "m.onnx", "m.onnx.data", "m.onnx.1.data"}


@pytest.mark.parametrize("place", ["branch", "function", "sparse", "training"])
def test_another_model_may_name_the_data_anywhere(save, adder, out, place):
    save(adder(1), out)
    data = out.with_suffix(".onnx.data").read_bytes()
    graph = onnx.load(out, load_external_data=False).graph
    other = onnx.ModelProto(ir_version=10, doc_string="long" * 10_000)
    if place == "branch":
        other.graph.node.append(helper.make_node("If", [], [], then_branch=graph))
    elif place == "function":
        other.functions.add().node.append(helper.make_node("Constant", [], [], value=graph.initializer[0]))
    elif place == "sparse":
        other.graph.sparse_initializer.add().values.CopyFrom(graph.initializer[0])
    else:
        other.training_info.add().algorithm.CopyFrom(graph)
    out.with_name("other.onnx").write_bytes(other.SerializeToString())
    save(adder(2), out)
    assert out.with_suffix(".onnx.data").read_bytes() == data


@pytest.mark.parametrize("settings", [{}, {"NO_PROC": 1}])
def test_data_that_only_the_old_output_reads_is_replaced_with_it(save, adder, out, settings):
    save(adder(1), out)
    out.with_name("latest.onnx").symlink_to("m.onnx")
    out.with_name("notes").write_text("m.onnx.data")
    out.with_name("cut.onnx").write_bytes(out.read_bytes()[:20])
    os.mkfifo(out.with_name("pipe"))
    before = contents(out.parent)
    save(adder(2), out, **settings)
    assert added_by(out) == 2
    assert set(contents(out.parent)) == set(before)


def test_the_same_input_gives_the_same_files_again(save, adder, out):
    save(adder(1), out)
    before = contents(out.parent)
    save(adder(1), out)
    out.unlink()
    save(adder(1), out)
    assert contents(out.parent) == before


@pytest.fixture
def interruptible():
    """A shell's background job ignores SIGINT, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("case", ["new", "in place", "replaces", "through a link"])
def test_a_stop_at_any_step_leaves_a_model_with_its_own_data(save, adder, tmp_path, case, stop):
    for step in itertools.count(1):
        folder = tmp_path / str(step)
        folder.mkdir()
        target = real = folder / "m.onnx"
        if case != "new":
            write_adder(real, 1, "m.onnx.data")
        if case == "through a link":
            target = folder / "links/m.onnx"
            target.parent.mkdir()
            target.symlink_to(real)
            shutil.copy(folder / "m.onnx.data", target.parent)
        source, wanted = (real, 1) if case == "in place" else (adder(2), 2)
        before = contents(folder)
        status = save(source, target, check=False, AT_STEP=step, SIGNAL=int(stop)).returncode
        if case != "new" or real.exists():
            assert added_by(target) == added_by(real) in (1, wanted)
            onnx.load(real)  # which refuses data that has a second name
        if stop == signal.SIGINT and contents(folder) != before:
            assert added_by(real) == wanted
            assert set(contents(folder)) - set(before) <= {
                "m.onnx",
                "m.onnx.1.data" if wanted == 1 else "m.onnx.data",
            }
        if status == 0:
            break
        assert status == -stop
    assert step > 2
    assert added_by(real) == wanted


def test_what_replaces_a_model_is_on_disk_before_the_old_one_goes(save, adder, out):
    write_adder(out, 1)
    steps = [line.split(" ", 1) for line in save(adder(2), out, TRACE=1).stdout.splitlines()]
    named, replaced = steps.index(["link", f"{out}.data"]), steps.index(["rename", str(out)])
    assert len({file for call, file in steps[:named] if call == "sync"} - {str(out.parent)}) == 2
    assert ["sync", str(out.parent)] in steps[named:replaced]
    assert ["sync", str(out.parent)] in steps[replaced:]


@pytest.mark.parametrize("exists", [False, True])
def test_a_model_written_through_a_link_opens_by_either_name(save, adder, out, tmp_path, exists):
    link = tmp_path / "link.onnx"
    link.symlink_to("out/m.onnx")
    if exists:
        write_adder(out, 1, "m.onnx.data")
    for number in (2, 3):
        save(adder(number), link)
        assert link.is_symlink()
        assert added_by(link) == added_by(out) == number


@pytest.mark.parametrize("data", [None, "m.onnx.data", "m.onnx_data"])
@pytest.mark.parametrize("blob", ["blobs/{}", "blobs/aa/{}", "objects/" + "0f" * 20 + "{}"])
def test_the_blobs_of_a_cache_are_never_written(save, tmp_path, blob, data):
    model = write_adder(tmp_path / "snapshots/main/m.onnx", 1, data)
    store = (tmp_path / blob).parent
    store.mkdir(parents=True)
    for number, file in enumerate(list(model.parent.iterdir())):
        file.symlink_to(file.rename(tmp_path / blob.format(number)))
    before = contents(store)
    inodes = {file.stat().st_ino for file in store.iterdir()}
    save(model, model)
    assert contents(store) == before
    assert {file.stat().st_ino for file in store.iterdir()} == inodes
    assert not model.is_symlink()
    assert added_by(model) == 1


def test_a_loop_of_links_is_refused(save, adder, out):
    out.symlink_to(out)
    assert save(adder(1), out, check=False).returncode == 1
    assert contents(out.parent) == {"m.onnx": out}
