"""Checks and runs what `lower` writes, with Debian's MLIR 19."""

import re
import subprocess
from pathlib import Path

import numpy as np

VALIDATE = "--tosa-validate=profile=mi strict-op-spec-alignment"
TO_LLVM = (
    "--pass-pipeline=builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor),"
    "convert-tensor-to-linalg,one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,"
    "convert-scf-to-cf,expand-strided-metadata,lower-affine,finalize-memref-to-llvm,convert-math-to-llvm,"
    "convert-math-to-libm,convert-arith-to-llvm,convert-index-to-llvm,convert-cf-to-llvm,convert-func-to-llvm,"
    "reconcile-unrealized-casts)"
)
LIBRARIES = sorted(Path("/usr/lib/llvm-19/lib").glob("libmlir_*runner_utils.so.*"))
ELEMENTS = {"float32": "f32", "int32": "i32", "int64": "i64"}


def tool(*command, text):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def validate(text):
    tool("mlir-opt-19", VALIDATE, text=text)


def call(number, text, arrays):
    """The lines of `main` that call function `number` and print its results."""
    arguments, results = (
        re.findall(r"tensor<[^>]*>", side) for side in re.search(r"@model(.*) -> (.*)", text).groups()
    )
    name = f"%call{number}"
    for index, (array, declared) in enumerate(zip(arrays, arguments, strict=True)):
        actual = f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENTS[array.dtype.name]}>"
        yield f'{name}.data{index} = arith.constant dense<"0x{array.tobytes().hex()}"> : {actual}'
        yield f"{name}.in{index} = tensor.cast {name}.data{index} : {actual} to {declared}"
    operands = ", ".join(f"{name}.in{index}" for index in range(len(arrays)))
    signature = f"({', '.join(arguments)}) -> ({', '.join(results)})"
    yield f"{name}:{len(results)} = call @model{number}({operands}) : {signature}"
    for index, declared in enumerate(results):
        element = declared[-4:-1]
        yield f"{name}.out{index} = tensor.cast {name}#{index} : {declared} to tensor<*x{element}>"
        yield f"call @printMemref{element.upper()}({name}.out{index}) : (tensor<*x{element}>) -> ()"


def execute(calls):
    """`calls` has pairs of a function's text and its arguments. Gives all their results, as floats."""
    functions = "".join(text.replace("@model", f"@model{number}") for number, (text, _) in enumerate(calls))
    validate(functions)
    printers = [
        f"func.func private @printMemref{name.upper()}(tensor<*x{name}>)" for name in ELEMENTS.values()
    ]
    lines = [line for number, pair in enumerate(calls) for line in call(number, *pair)]
    module = "\n".join([functions, *printers, "func.func @main() {", *lines, "return", "}"])
    libraries = ",".join(str(path) for path in LIBRARIES if re.match(r"libmlir_(c_)?runner", path.name))
    flags = ["-e", "main", "--entry-point-result=void", f"--shared-libs={libraries}"]
    printed = tool("mlir-cpu-runner-19", *flags, text=tool("mlir-opt-19", TO_LLVM, text=module))
    results = []
    for block in printed.split("Unranked Memref")[1:]:
        sizes, data = re.search(r"sizes = \[(.*?)\].*data =(.*)", block, re.DOTALL).groups()
        values = [float(word) for word in re.findall(r"[^\s,\[\]]+", data)]
        results.append(np.reshape(values, [int(size) for size in re.findall(r"\d+", sizes)]))
    return results
