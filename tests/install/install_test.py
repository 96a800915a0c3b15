"""Each way to install, tried outside the checkout. `make test-install` first makes the packages."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

ROOT = Path(__file__).resolve().parents[2]
C_OUTPUT = "count if n >= 2: 2\nnodes: 3 -> 1\ny: 4 5\n"
# What decides the objects. With the same, ccache compiles nothing twice.
SETTINGS = [
    "CMAKE_BUILD_TYPE",
    "CMAKE_CXX_COMPILER",
    "CMAKE_CXX_FLAGS",
    "CMAKE_CXX_FLAGS_RELEASE",
    "SHAPEWRIGHT_WERROR",
]


def run(*command, cwd=None, **environment):
    clean = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")
    }
    environment = clean | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="session")
def build(pytestconfig):
    return pytestconfig.getoption("--shapewright").resolve().parents[1]


@pytest.fixture(scope="session")
def settings(build):
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE))
    return {name: cache[name] for name in SETTINGS}


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


@pytest.fixture
def git_url(tmp_path):
    """A repository with the files that git tracks, as they are now."""
    repository = tmp_path / "repository"
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0")[:-1]:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    run("git", "init", "-b", "main", cwd=repository)
    run("git", "add", "--force", ".", cwd=repository)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "-m",
        "All",
        cwd=repository,
    )
    return repository.as_uri()


def cmake_build(source, *options, **environment):
    run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *options, **environment)
    run("cmake", "--build", source / "build", "--parallel", os.environ.get("JOBS", "1"), **environment)
    return source / "build"


def check_converter(converter, examples):
    output = run(converter, "converter/differences.net", "differences.onnx", cwd=examples)
    assert "dynamic slices: 2 -> 0" in output
    frames = np.random.default_rng(0).standard_normal((2, 5, 16), np.float32)
    [rise] = ort.InferenceSession(examples / "differences.onnx").run(None, {"frames": frames})
    np.testing.assert_array_equal(rise, np.maximum(np.diff(frames, axis=1), 0))
    assert not re.search("dnnl|tbb|hwy|cuda", run("ldd", converter))


def check_command(command, examples):
    report = json.loads(run(command, "optimize", "rotate_half.swg", "-o", "out.onnx", "--json", cwd=examples))
    assert report["before"]["dynamic_slices"] > report["after"]["dynamic_slices"]
    ort.InferenceSession(examples / "out.onnx")
    assert "output" in run(command, "run", "out.onnx", cwd=examples)


def check_c_program(prefix, examples):
    program = cmake_build(examples / "c", f"-DCMAKE_PREFIX_PATH={prefix}") / "tail"
    assert run(program).endswith(C_OUTPUT)
    assert str(prefix) in run("ldd", program)


def test_cmake_install(build, examples, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    check_command(prefix / "bin/shapewright", examples)
    check_converter(
        cmake_build(examples / "converter", f"-DCMAKE_PREFIX_PATH={prefix}") / "converter", examples
    )
    check_c_program(prefix, examples)

    [folder] = prefix.rglob("pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "shapewright-run", PKG_CONFIG_PATH=folder).split()
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "c/tail.c", *flags, cwd=examples)
    assert run(examples / "a.out", LD_LIBRARY_PATH=folder.parent).endswith(C_OUTPUT)


def test_deb(build, examples, tmp_path):
    [package] = build.glob("packages/*.deb")
    assert "libz3" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_command(tmp_path / "root/usr/bin/shapewright", examples)
    check_c_program(tmp_path / "root/usr", examples)


def test_fetch_content(settings, git_url, examples, tmp_path):
    (examples / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX)
enable_testing()
include(FetchContent)
set(SHAPEWRIGHT_RUN OFF)
FetchContent_Declare(shapewright GIT_REPOSITORY {git_url} GIT_TAG main OVERRIDE_FIND_PACKAGE)
add_subdirectory(converter)
""")
    launcher = Path(__file__).with_name("as-if-in-build") if shutil.which("ccache") else ""
    options = [f"-D{name}={value}" for name, value in settings.items()]
    options += [f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    host = cmake_build(
        examples, *options, FETCHED=examples / "build/_deps/shapewright-src", CCACHE_BASEDIR=tmp_path
    )
    check_converter(host / "converter/converter", examples)

    assert "Total Tests: 0" in run("ctest", "--test-dir", host, "-N")
    assert not re.search(
        "DNNL|KISSFFT|TBB_DIR|Catch2|CUDA_COMPILER|LIBZIP", (host / "CMakeCache.txt").read_text()
    )
    commands = json.loads((host / "compile_commands.json").read_text())
    [own] = [
        entry["command"] for entry in commands if entry["file"] == str(examples / "converter/converter.cpp")
    ]
    assert not re.search("-W|-fvisibility|-fPIC|SHAPEWRIGHT", own) and own.count(" -I") == 1


def new_environment(folder, *arguments, **environment):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pins = ["-c", ROOT / "requirements/install.txt"]
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--no-compile",
        *pins,
        *arguments,
        **environment,
    )
    return folder / "bin"


IMPORTS = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
import numpy, onnxruntime, shapewright, z3
graph = shapewright.Graph()
graph.output(graph.op("MatMul", *[graph.input("x", "float32", ["n", "n"])] * 2), "y")
graph.input("other", "float32", ["m"])
assert graph.prove("n * n != 2 * m * m or n == 0 or n > 20")  # beyond all but Z3
model = shapewright.optimize(graph.to_onnx())
inputs = {"x": numpy.ones((40, 40), "f"), "other": numpy.ones(1, "f")}
assert (onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0] == 40).all()
assert (shapewright.Executor(model).run(inputs)["y"] == 40).all()
assert z3.Solver().check(z3.Int("a") * z3.Int("a") < 0) == z3.unsat
print(open("/proc/self/maps").read())
"""


def check_import_orders(python, examples):
    others = ["onnx", "onnxruntime", "z3"]
    ours = ["shapewright", "shapewright._run"]
    return [run(python, "-c", IMPORTS, *order, cwd=examples) for order in (ours + others, others + ours)]


def test_the_cuda_wheel_adds_the_module_and_points_to_the_wheels_of_nvidia(build, examples, tmp_path):
    modules = list(build.glob("packages/cuda/*.whl"))
    if not modules:
        pytest.skip("`make cuda-wheel` has not been run")
    # Without NVIDIA's wheels, which are a gigabyte.
    new_environment(tmp_path / "venv", "--no-deps", *build.glob("packages/*.whl"), *modules)
    [module] = (tmp_path / "venv").rglob("shapewright/lib/libshapewright-cuda.so")
    assert "$ORIGIN/../../nvidia/cu13/lib:$ORIGIN/../../nvidia/cudnn/lib" in run("readelf", "-d", module)
    command = [module.parents[1] / "bin/shapewright", "run", "rotate_half.swg", "--device=cuda"]
    result = subprocess.run(command, cwd=examples, capture_output=True, text=True, check=False)
    assert result.returncode == 0 or re.search("NVIDIA driver|libcu(blas|dnn)", result.stderr)


def test_wheel(build, examples, tmp_path):
    [wheel] = build.glob("packages/*.whl")
    programs = new_environment(tmp_path / "venv", wheel, "onnxruntime", "onnxscript", "z3-solver")
    check_command(programs / "shapewright", examples)
    output = run(programs / "python", "python/export_and_run.py", cwd=examples)
    assert "Neg float32[batch, seq, 4]" in output and "Shape" not in output and "agrees" in output

    loaded = "".join(check_import_orders(programs / "python", examples))
    loaded += run("ldd", *(tmp_path / "venv").rglob("shapewright*/**/bin/shapewright"))
    ours = re.findall(r"/\S*/lib(?:z3|fmt|dnnl|kissfft|tbb|hwy|zip|shapewright)\S*", loaded)
    assert ours and all(path.startswith(str(tmp_path)) for path in ours)

    (examples / "typed.py").write_text(
        "import shapewright\nreveal_type(shapewright.load(b'').prove('1 > 0').counterexample)\n"
    )
    assert "dict[str, int]" in run(
        sys.executable, "-m", "mypy", "--python-executable", programs / "python", "typed.py", cwd=examples
    ).replace("builtins.", "")


def test_pip_install_from_git(settings, git_url, examples, tmp_path):
    options = [f"--config-settings=cmake.define.{name}={value}" for name, value in settings.items()]
    programs = new_environment(
        tmp_path / "venv",
        f"git+{git_url}",
        "onnxruntime",
        "z3-solver",
        *options,
        TMPDIR=tmp_path,
        CCACHE_BASEDIR=tmp_path,
        CMAKE_BUILD_PARALLEL_LEVEL=os.environ.get("JOBS", "1"),
    )
    check_command(programs / "shapewright", examples)
    check_import_orders(programs / "python", examples)
