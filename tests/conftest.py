"""Fixtures for the tests that drive the command."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# Far above any honest run. It only turns a hang into a failure.
LONGEST_RUN_SECONDS = 300
SHARED_MODELS = {
    "shared_model": ("corpus/onnx", "cases"),
    "reachable_model": ("rewrites",),
    "judged_model": ("faults", "corpus/loose_names", "corpus/onnx", "cases"),
}


def pytest_addoption(parser):
    parser.addoption(
        "--shapewright", type=Path, default=ROOT / "build/bin/shapewright", help="the command under test"
    )
    parser.addoption(
        "--shared", type=Path, default=ROOT.parent / "shared", help="folder of outside models and score.py"
    )


def pytest_configure(config):
    """The Python package under test is the one that was built with the command."""
    sys.path.insert(0, str(config.getoption("--shapewright").resolve().parents[1] / "python"))


def pytest_generate_tests(metafunc):
    """A test that takes a key of `SHARED_MODELS` runs once for each ONNX file in its folders."""
    shared = metafunc.config.getoption("--shared").resolve()
    for name, folders in SHARED_MODELS.items():
        if name in metafunc.fixturenames:
            models = [model for folder in folders for model in sorted((shared / folder).glob("*.onnx"))]
            metafunc.parametrize(name, models, ids=[model.stem for model in models], scope="module")


@pytest.fixture(scope="session")
def shapewright(pytestconfig):
    """Runs the command and returns the CompletedProcess. Other keywords go to `subprocess.run`."""
    command = pytestconfig.getoption("--shapewright").resolve()
    if not command.is_file():
        pytest.fail(f"{command} does not exist: run make, or pass --shapewright=PATH")

    def run(*arguments, check=True, **options):
        options = {"capture_output": True, "text": True, "timeout": LONGEST_RUN_SECONDS, **options}
        result = subprocess.run([command, *map(str, arguments)], check=False, **options)
        if check and result.returncode != 0:
            pytest.fail(
                f"{' '.join(map(str, result.args))} exited with {result.returncode}:\n{result.stderr}"
            )
        return result

    return run


@pytest.fixture(scope="session")
def shared(pytestconfig):
    folder = pytestconfig.getoption("--shared").resolve()
    if not (folder / "score.py").is_file():
        pytest.skip(f"no shared material in {folder}")
    return folder


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module  # its dataclasses, and judge.py, look it up
    sys.dont_write_bytecode = True  # the folder is not ours to write in
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def score(shared):
    """The module score.py."""
    return import_file(shared / "score.py")


@pytest.fixture(scope="session")
def judge(shared, score):
    """The module judge.py, which imports score.py."""
    return import_file(shared / "judge.py")
