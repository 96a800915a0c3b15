"""Checks and runs what `lower` writes, with the tools in `.venv-tosa`."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

TOOLS = Path(__file__).resolve().parents[3] / ".venv-tosa/bin"


def tool(name, *arguments, folder):
    assert (TOOLS / name).exists(), f"{name} is missing: run `make .venv-tosa/installed`"
    result = subprocess.run(
        [TOOLS / name, *arguments], cwd=folder, capture_output=True, text=True, timeout=600, check=False
    )
    printed = "\n".join(line[:300] for line in (result.stderr + result.stdout).splitlines()[:60])
    assert result.returncode == 0, printed
    return result.stdout


def signature(text):
    """The types of the arguments, and those of the results."""
    return [re.findall(r"tensor<[^>]*>", side) for side in re.search(r"@model(.*) -> (.*)", text).groups()]


def ops(text):
    """The name of each op but the constants."""
    return [op for op in re.findall(r'= "tosa\.(\w+)"', text) if not op.startswith("const")]


def validate(text):
    """Against only the profiles and extensions that it names, and strictly if it has no `?`."""
    needs = re.search(r"^// TOSA 1.0: (.*)", text, re.MULTILINE)[1]
    target = f"--tosa-attach-target=specification_version=1.0 {needs} level=none"
    is_fixed = "?" not in "".join(signature(text)[0])
    check = "--tosa-validate=strict-op-spec-alignment" if is_fixed else "--verify-each"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.mlir").write_text(text)
        tool("tosa-opt", "model.mlir", target, check, "--emit-bytecode", "-o", "checked", folder=folder)


def held(array):
    """As an argument takes it: int64 as int32, and an unsigned type as its bits."""
    array = np.asarray(array)
    if array.dtype.kind == "u":
        return array.view(array.dtype.name[1:])
    return array.astype(np.int32) if array.dtype == np.int64 else array


def serialize(text, folder):
    Path(folder, "model.mlir").write_text(text)
    tool("tosa-translate", "--serialize", "model.mlir", "-o", "model.tosa", folder=folder)


def on_reference_model(text, inputs, outputs, folder):
    serialize(text, folder)
    flags = ["--tosa_file=model.tosa", "--flatbuffer_dir=.", "--output_dir=.", "--tosa_level=NONE"]
    for side, prefix, files in (("ifm", "TosaInput", inputs), ("ofm", "TosaOutput", outputs)):
        names = ",".join(f"{prefix}_{at}" for at in range(len(files)))
        flags += [f"--{side}_name={names}", f"--{side}_file={','.join(files)}"]
    tool("tosa_reference_model", *flags, folder=folder)


def on_iree(text, inputs, outputs, folder, backend="vmvx"):
    """`vmvx` compiles much sooner than `llvm-cpu`, but has more faults."""
    target = ["--iree-hal-target-device=local", f"--iree-hal-local-target-device-backends={backend}"]
    Path(folder, "model.mlir").write_text(text)
    tool("iree-compile", "model.mlir", "--iree-input-type=tosa", *target, "-o", "model.vmfb", folder=folder)
    flags = [*(f"--input=@{file}" for file in inputs), *(f"--output=@{file}" for file in outputs)]
    tool("iree-run-module", "--module=model.vmfb", "--function=model", *flags, folder=folder)


def execute(text, arrays, runner=None):
    """Validates it, and gives the results: by default the reference model's, or with a `?` IREE's."""
    validate(text)
    arguments, results = signature(text)
    runner = runner or (on_iree if "?" in "".join(arguments) else on_reference_model)
    inputs = [f"in{at}.npy" for at in range(len(arguments))]
    outputs = [f"out{at}.npy" for at in range(len(results))]
    with tempfile.TemporaryDirectory() as folder:
        for file, array in zip(inputs, arrays, strict=True):
            np.save(Path(folder, file), np.array(held(array), order="C"))
        runner(text, inputs, outputs, folder)
        return [np.load(Path(folder, file)) for file in outputs]


def assert_results(text, arrays, wanted, notes=None, steps=0, runner=None):
    """Integers may be off by `steps`."""
    wanted = [np.asarray(value) for value in wanted]
    faults = []
    for got, value, note in zip(
        execute(text, arrays, runner), wanted, notes or range(len(wanted)), strict=True
    ):
        assert got.shape == value.shape or got.size == value.size == 1, note
        # The reference model may store a narrow type as int32.
        got, exact = got.astype(value.dtype).astype(float), value.astype(float)
        relative = {"float32": 1e-4, "float16": 4e-3}.get(value.dtype.name, 0)
        absolute = relative / 10 * np.abs(exact[np.isfinite(exact)]).max(initial=1) if relative else steps
        if not (is_close := np.isclose(got, exact, relative, absolute, equal_nan=True)).all():
            faults.append(
                f"{note} is off by {np.abs(got - exact).max():.3g} at {np.sum(~is_close)} of {got.size}"
            )
    assert not faults, "; ".join(faults)


def operators_left_by_vela(text):
    """How many operators Vela leaves to the CPU, on the smallest NPU and on the largest together."""
    with tempfile.TemporaryDirectory() as folder:
        serialize(text, folder)
        reports = [
            tool("vela", f"--accelerator-config=ethos-{npu}", "model.tosa", folder=folder)
            for npu in ("u55-128", "u85-256")
        ]
    return sum(int(re.search(r"CPU operators = (\d+)", report)[1]) for report in reports)
