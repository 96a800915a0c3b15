"""Each command and flag has a form in C++, C and Python. All give the same text, files and errors."""

import re
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

import shapewright as sw
from tests.formats.tensorflow.model_files import GraphDef, Tflite
from tests.formats.weighted import contents

MODEL = """<ir_version: 9, opset_import: ["" : 18]>
g (float[batch, seq] x, float[batch, seq] mask, int64[1] step = {2})
    => (float[?, ?] y, float[?, ?] padded, float[?, ?] strided, int64[1] both, float[?] last)
    <int64[1] zero = {0}, int64[1] one = {1}, int64[1] three = {3}, int64 index = {-1},
     int64[4] pads = {0, 1, 0, 1}, float[7, 7] copy> {
  length = Shape<start = 1>(x)
  end = Sub(length, three)
  copy = Identity(x)
  y = Slice(copy, zero, end, one)
  once = Pad(x, pads)
  padded = Pad(once, pads)
  strided = Slice(mask, zero, length, one, step)
  other = Shape<start = 1>(mask)
  both = Sub(length, other)
  last = Gather<axis = 1>(x, index)
  first = Gather<axis = 1>(x, zero)
}"""
FLAT = """<ir_version: 9, opset_import: ["" : 18]>
g (float[n] x, float[n] z, int64[1] start = {1}) => (float[?] y, int64[1] gap)
    <int64[1] end = {3}> { y = Slice(x, start, end)
  a = Shape(x)  b = Shape(z)  gap = Sub(a, b) }"""
NORMALISED = """<ir_version: 9, opset_import: ["" : 18]>
g (float[n, 1, 4] x) => (float[?, ?, ?] y, float[?] ones)
    <float[1, 1, 1] w = {3}, float[1] one = {1}, float[1] two = {2}, int64[1] count = {500}> {
  convolved = Conv(x, w)
  y = BatchNormalization(convolved, two, one, one, two)
  ones = Expand(one, count)
}"""
RULES = """shapewright rules 1
rule fuse-pads
  match    Pad(Pad(x, before1, after1, fill), before2, after2, fill)
  when     before1 >= 0 and after1 >= 0
  replace  Pad(x, before1 + before2, after1 + after2, fill)
  fires    (x: float32[n]) a = Pad(x, [1, 0]); y = Pad(a, [2, 3])
  stays    (x: float32[n]) a = Pad(x, [-1, 0]); y = Pad(a, [1, 0])
"""
LOADING = ["assume=seq >= 4", "shape=x=3,9", "freeze-initializers", "trust-names"]
REWRITING = ["rules=my.rules", "disable=drop-identity", "keep=copy", "keep-checks", "stop-after=1"]
# A command line, and flags of which each must change what it gives.
CASES = [
    ("optimize m.onnx output=out.onnx", [*LOADING, *REWRITING, "json", "require-static", "check"]),
    ("optimize m.onnx output=out.onnx", ["report=page.html", "emit-proofs=proofs", "check-inputs=in.npz"]),
    ("optimize m.onnx output=out.onnx check", ["rtol=-1", "atol=-1"]),
    ("optimize m.onnx output=out.swg json", ["rtol=0.5", "atol=0", "report=m.onnx"]),
    ("optimize norm.onnx output=out.onnx", ["exact", "max-growth=0"]),
    ("optimize m.onnx output=out.onnx", ["target=nnapi", "target=none", "opset=21"]),
    ("dump norm.onnx rewrites", ["target=none"]),
    ("targets list", ["json"]),
    ("targets check model=m.onnx", ["json", "target=nnapi", "shape=x=3,9", "freeze-initializers"]),
    ("verify m.onnx second=other.onnx", ["report=page.html", "emit-proofs=proofs"]),
    ("verify norm.onnx second=folded.onnx", ["exact"]),
    ("dump norm.onnx rewrites", ["exact", "max-growth=0"]),
    ("optimize m.tflite output=out.onnx", ["signature=square"]),
    ("optimize m.pb output=out.onnx", ["shape=x=5"]),
    ("verify m.onnx second=other.onnx", ["json", "output=out.npz", "rtol=9", "atol=9", "shape=x=3,9"]),
    ("verify m.onnx second=other.onnx", ["assume=seq >= 4"]),
    ("verify flat.onnx second=fixed.onnx", ["by-position"]),
    ("verify flat.onnx second=fixed.onnx by-position trust-names", ["freeze-initializers"]),
    ("verify flat.onnx second=fixed.onnx by-position freeze-initializers", ["trust-names"]),
    ("verify m.tflite second=m.tflite", ["signature=square"]),
    ("resize norm.onnx shape=x=n,1,width output=out.onnx", ["json", "assume=width >= 2", "batch-axis=2"]),
    ("resize sized.onnx shape=w=b,2 output=out.onnx trust-names", ["freeze-initializers", "shape=x=5"]),
    ("resize m.tflite shape=side=5 output=out.onnx signature=square", ["json"]),
    (
        "extract m.onnx outputs=y outputs=both outputs=strided output=out.onnx",
        [*LOADING, "json", "inputs=end"],
    ),
    ("extract m.tflite outputs=area output=out.onnx signature=square", ["json"]),
    ("infer m.onnx json", [*LOADING, "output=out.onnx"]),
    ("infer m.tflite", ["signature=square"]),
    ("infer m.pb", ["json", "output=out.swg"]),
    ("explain m.onnx tensor=strided", ["shape=mask=3,9", "freeze-initializers", "trust-names", "json"]),
    ("explain m.onnx tensor=y", ["assume=seq >= 4"]),
    ("explain m.tflite tensor=area", ["signature=square"]),
    ("dump m.onnx", [*LOADING, "json", "brief", "around=y", "rewrites", "why-not=y", "output=out.html"]),
    ("dump m.onnx", ["format=dot", "format=svg", "format=html", "rule=drop-identity", "step=1", "keep=copy"]),
    ("dump m.onnx rewrites", REWRITING),
    ("dump m.onnx around=y", ["depth=1"]),
    ("dump m.tflite", ["signature=square"]),
    ("lower flat.onnx to=tosa trust-names assume=n>=3", ["freeze-initializers"]),
    ("lower flat.onnx to=tosa trust-names freeze-initializers", ["assume=n >= 3", "shape=x=5"]),
    ("lower flat.onnx to=tosa freeze-initializers assume=n>=3", ["trust-names"]),
    ("lower m.pb to=tosa", ["output=out.mlir"]),
    ("lower m.tflite to=tosa", ["signature=square"]),
    ("run m.onnx", ["assume=seq >= 4", "shape=x=3,9", "inputs=in.npz", "outputs=out.npz", "profile"]),
    ("run m.onnx threads=1 inputs=in.npz", ["trust-names", "freeze-initializers", "device=cuda"]),
    ("run m.tflite", ["signature=square"]),
    ("rules list", ["file=my.rules"]),
    ("rules prove file=my.rules", ["file=my.rules"]),
    ("rules test file=my.rules", ["file=my.rules"]),
]
POSITIONAL = ("tensor", "file", "second", "model")


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    onnx.save(onnx.parser.parse_model(MODEL), folder / "m.onnx")
    onnx.save(onnx.parser.parse_model(FLAT), folder / "flat.onnx")
    onnx.save(onnx.parser.parse_model(NORMALISED), folder / "norm.onnx")
    sw.optimize(folder / "norm.onnx", output=folder / "folded.onnx")
    other = MODEL.replace("Gather<axis = 1>(x, index)", "Gather<axis = 1>(x, front)").replace(
        "<int64[1] zero", "<int64 front = {0}, int64[1] zero"
    )
    onnx.save(onnx.parser.parse_model(other), folder / "other.onnx")
    fixed = (
        FLAT.replace("Sub(a, b)", "Sub(a, a)")
        .replace("gap", "none")
        .replace("x, start, end", "x, first, end")
        .replace("<int64[1] end", "<int64[1] first = {1}, int64[1] end")
    )
    onnx.save(onnx.parser.parse_model(fixed), folder / "fixed.onnx")
    sized = FLAT.replace("(float[n] x,", "(float[1, 2] w, float[n] x,").replace("=> (", "=> (float[1, 2] v, ")
    onnx.save(onnx.parser.parse_model(sized.replace("{ y =", "{ v = Relu(w)  y =")), folder / "sized.onnx")
    (folder / "my.rules").write_text(RULES)
    np.savez(folder / "in.npz", x=np.ones((5, 11), "f"), mask=np.ones((5, 13), "f"), step=np.int64([3]))
    lite = Tflite()
    x = lite.input("x", np.float32, [-1])
    signatures = [("negate", {"x": x}, {"minus": lite.op("NEG", "a", [x])})]
    signatures.append(("square", {"side": x}, {"area": lite.op("SQUARE", "b", [x])}))
    lite.write(folder, signatures).rename(folder / "m.tflite")
    frozen = GraphDef()
    frozen.op("Neg", "y", [frozen.input("x", np.float32, [-1])])
    frozen.write(folder).rename(folder / "m.pb")
    return folder


def in_python(command, argument, flags):
    lists = {"assume", "rules", "disable", "keep", "rule", "inputs", "file"}
    numbers = {
        "stop-after": int,
        "depth": int,
        "opset": int,
        "batch-axis": int,
        "max-growth": int,
        "threads": int,
        "rtol": float,
        "atol": float,
    }
    keywords = {}
    for name, value in flags:
        if name == "shape":
            keywords.setdefault("shapes", {}).update([value.split("=")])
        elif name in lists or (command, name) == ("extract", "outputs"):
            keywords.setdefault(name, []).append(value)
        else:
            keywords[name.replace("-", "_")] = numbers.get(name, str)(value) if value else True
    as_json = keywords.pop("json", False)
    if command == "rules":
        return "".join(rule.text for rule in getattr(sw, f"{argument}_rules")(*keywords.get("file", [])))
    if command == "dump" and as_json:
        keywords["format"] = "json"
    if command == "targets":
        result = sw.list_targets() if argument == "list" else sw.check_targets(**keywords)
    elif command == "infer" and "output" not in keywords:
        result = sw.load(argument, **keywords).describe()
    else:
        result = getattr(sw, "run_files" if command == "run" else command)(argument, **keywords)
    return result.to_json() if as_json and command != "dump" else str(result)


class Interfaces:
    """Each gives the text or the error, and all that is in the working folder afterwards."""

    def __init__(self, program, given, folder):
        self.programs, self.given, self.folder = program.parent, given, folder

    def outcome(self, interface, words):
        shutil.rmtree(self.folder)
        shutil.copytree(self.given, self.folder)
        command, argument, *rest = words
        flags = [word.partition("=")[::2] for word in rest]
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder)
            patch.setenv("SHAPEWRIGHT_CUDA_MODULE", "no-such-module")
            text, error = self.call(interface, command, argument, flags)
        if command in ("dump", "lower") and "output" in dict(flags):
            text = ""  # the command does not print what it writes
        # Times differ, and so do the dates in an archive.
        files = contents(self.folder)
        if "out.npz" in files:
            files["out.npz"] = {
                name: array.tolist() for name, array in np.load(self.folder / "out.npz").items()
            }
        return re.sub(r"(?s)first run.*", "first run", text), error, files

    def call(self, interface, command, argument, flags):
        if interface == "python":
            try:
                return in_python(command, argument, flags), None
            except sw.Error as error:
                return "", f"{error}\n"
        if interface == "shapewright":
            words = [v if n in POSITIONAL else f"--{n}={v}" if v else f"--{n}" for n, v in flags]
        else:
            words = [f"{name}={value}" for name, value in flags]
        ended = subprocess.run(
            [self.programs / interface, command, argument, *words], capture_output=True, text=True
        )
        assert ended.returncode in (0, 1, 2), ended
        is_verdict = command in ("verify", "targets") and ended.stdout
        return ended.stdout, ended.stderr if ended.returncode and not is_verdict else None


@pytest.mark.parametrize(("line", "flags"), CASES, ids=[f"{line} {flags[0]}" for line, flags in CASES])
def test_all_interfaces_agree(pytestconfig, given, tmp_path, line, flags):
    interfaces = Interfaces(pytestconfig.getoption("--shapewright").resolve(), given, tmp_path)
    outcomes = []
    for words in [line.split(), *([*line.split(), flag] for flag in flags)]:
        outcomes.append(interfaces.outcome("shapewright", words))
        assert len(outcomes) == 1 or outcomes[-1] != outcomes[0], f"{words[-1]} has no effect"
        for interface in ("cpp-client", "c-client", "python"):
            assert interfaces.outcome(interface, words) == outcomes[-1], (interface, words)
    assert any(error is None for _, error, _ in outcomes)


def test_the_cases_have_every_command_and_flag(shapewright):
    commands = re.findall(r"^  ([a-z]+) {2,}", shapewright("--help").stdout, re.MULTILINE)
    assert set(commands) == {line.split()[0] for line, _ in CASES}
    for command in set(commands) - {"targets"}:  # its flags are those of its two actions
        offered = set(
            re.findall(r"^ +(?:-\w)?,? *--([\w-]+)", shapewright(command, "--help").stdout, re.MULTILINE)
        )
        used = [[*line.split()[2:], *flags] for line, flags in CASES if line.split()[0] == command]
        assert {word.partition("=")[0] for words in used for word in words} - set(POSITIONAL) == offered - {
            "help"
        }


def test_a_second_model_with_an_undefined_name_differs(shapewright, given, tmp_path):
    broken = onnx.load(given / "flat.onnx")
    broken.graph.node[0].input[0] = "lost"
    onnx.save(broken, tmp_path / "broken.onnx")
    with pytest.raises(Exception, match="'lost' is not a graph input"):
        onnxruntime.InferenceSession(tmp_path / "broken.onnx")
    files = given / "flat.onnx", tmp_path / "broken.onnx"
    ended = shapewright("verify", *files, "--report", tmp_path / "page.html", check=False)
    assert ended.stdout.startswith("different") and "'lost', which nothing defines" in ended.stdout
    assert str(sw.verify(*files)) == ended.stdout
    assert sw.verify(files[0], broken)["verdict"] == "different"
    with pytest.raises(sw.BrokenGraph):
        sw.verify(*reversed(files))


def test_a_graph_that_was_asked_first_gives_the_commands_bytes(shapewright, judged_model, tmp_path):
    """The command rewrites the graph that it read, and this way rewrites a copy of an annotated one."""
    ended = shapewright("optimize", judged_model, "-o", tmp_path / "a.onnx", "--json")
    graph = sw.load(judged_model)
    assert sw.dump(graph) == shapewright("dump", judged_model).stdout
    _, report = graph.optimize(output=tmp_path / "b.onnx")
    assert report.to_json() == ended.stdout
    assert (tmp_path / "b.onnx").read_bytes() == (tmp_path / "a.onnx").read_bytes()
