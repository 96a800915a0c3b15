"""No output of a command is one of its other files, or has the name of another format."""

import numpy as np
import pytest

from tests.formats.weighted import added_by, contents, write_adder


@pytest.fixture
def folder(tmp_path):
    write_adder(tmp_path / "in.onnx", 1, "weights")
    np.savez(tmp_path / "x.npz", x=np.zeros(1, np.float32))
    np.save(tmp_path / "x.npy", np.zeros(1, np.float32))
    (tmp_path / "mine").write_text("shapewright rules 1\n")
    (tmp_path / "proofs").mkdir()
    links = {"here": ".", "to_in": "in.onnx", "to_weights": "weights", "to_out": "out", "to_json": "a.json"}
    for name, end in (links | {"to_data": "out.data", "proofs/index.txt": "../weights"}).items():
        (tmp_path / name).symlink_to(end)
    return tmp_path


@pytest.fixture
def refusal(shapewright, folder):
    """The message of a command that must fail and leave every file as it is."""

    def run(line, **options):
        before = contents(folder)
        verb, *flags = line.split()
        result = shapewright(verb, "in.onnx", *flags, cwd=folder, check=False, **options)
        assert result.returncode == 1
        assert contents(folder) == before
        return result.stderr

    return run


@pytest.mark.parametrize(
    "command", ["dump -o", "dump --rewrites -o", "lower --to tosa -o", "run -o", "optimize -o out --report"]
)
@pytest.mark.parametrize("name", ["in.onnx", "to_in", "here/weights", "to_weights"])
def test_an_output_that_is_no_model_is_no_part_of_the_input(refusal, command, name):
    assert refusal(f"{command} {name}").startswith(f"{name}: this file is part of the input")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("optimize -o to_weights", "holds the input's weights"),
        ("infer -o here/weights", "holds the input's weights"),
        ("optimize -o out --report out.data", "a model's weights"),
        ("optimize -o out --report out.1.data", "a model's weights"),
        ("optimize -o out --report to_data", "a link to out.data"),
        ("optimize -o out --report to_out", "written for --output"),
        ("optimize -o to_out --report here/out --check", "written for --output"),
        ("optimize -o /dev/stdout --report /dev/fd/1", "written for --output"),
        ("optimize -o out --emit-proofs out/", "written for --output"),
        ("optimize -o out --emit-proofs . --report index.txt", "written for --report"),
        ("optimize -o out --emit-proofs proofs", "proofs/index.txt: this file is part of the input"),
        ("optimize --rules mine -o mine", "read for --rules"),
        ("optimize --rules mine -o out --report here/mine", "read for --rules"),
        ("dump --rewrites --rules mine -o mine", "read for --rules"),
        ("run --inputs x.npz --outputs here/x.npz", "read for --inputs"),
        ("run --inputs x=x.npy --outputs x.npy", "read for --inputs"),
    ],
)
def test_two_files_of_a_command_are_not_one(refusal, line, words):
    assert words in refusal(line)


def test_the_input_is_not_written_into_as_a_stream(refusal, folder):
    with (folder / "in.onnx").open("r+b") as stream:
        number = stream.fileno()
        assert "opened for writing" in refusal(f"optimize -o /dev/fd/{number}", pass_fds=[number])


def test_outputs_may_all_be_thrown_away(shapewright, folder):
    before = contents(folder)
    shapewright("optimize", "in.onnx", "-o", "/dev/null", "--report", "/dev/null", cwd=folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "line",
    [
        *(f"optimize -o a.{end}" for end in ["json", "JSON", "txt", "textproto", "onnxtxt", "ort", "html"]),
        "optimize -o to_json",
        "optimize -o out --report a.json",
        "infer -o a.npz",
        *(f"dump -o a.{end}" for end in ["onnx", "pb", "png", "mlir"]),
        "dump --around y -o a.swg",
        "dump --rewrites -o a.swg",
        "dump --format dot -o a.json",
        "lower --to tosa -o a.onnx",
        "run -o a.json",
        "run -o a.pb",
    ],
)
def test_the_extension_of_another_format_is_refused(refusal, line):
    assert "end its name in" in refusal(line)


@pytest.mark.parametrize("name", ["a.ONNX", "a.pb", "a", "a.onnx.tmp", "v1.2"])
def test_other_names_get_onnx(shapewright, folder, name):
    shapewright("optimize", "in.onnx", "-o", name, cwd=folder)
    assert added_by(folder / name) == 1


def test_an_extension_counts_in_either_case(shapewright, folder):
    shapewright("optimize", "in.onnx", "-o", "a.SWG", cwd=folder)
    assert (folder / "a.SWG").read_text().startswith("shapewright graph 1")
    shapewright("run", "a.SWG", "--inputs", "x.npz", "-o", "y.NPY", cwd=folder)
    np.testing.assert_array_equal(np.load(folder / "y.NPY"), np.ones(1000, np.float32), strict=True)
