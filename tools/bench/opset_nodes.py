"""Brings each node test of the onnx package to other opsets, and holds the result to ONNX Runtime.

Only tests that ONNX Runtime passes as they are count. Each is also tried from the older opset back up.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from scoring import ROOT, parser_with_paths

sys.path.insert(0, str(ROOT))
from tests.node_cases import NodeCase, node_cases
from tests.node_harness import fits_npz, matches


def passes(model: onnx.ModelProto, case: NodeCase, names: list[str]) -> bool:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    given = dict(zip(names, case.inputs, strict=True))
    found = session.run(None, {value.name: given[value.name] for value in session.get_inputs()})
    return all(matches(a, b, b.dtype) for a, b in zip(found, case.outputs, strict=True))


def with_constant_parameters(case: NodeCase) -> onnx.ModelProto:
    """Small operands after the first become constants, as they are in an exported model."""
    model: onnx.ModelProto = case.model()
    for value, data in list(zip(model.graph.input, case.inputs, strict=True))[1:]:
        if data.ndim < 2:
            model.graph.initializer.append(onnx.numpy_helper.from_array(data, value.name))
            model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)
    return model


def outcome(command: Path, source: Path, result: Path, opset: int, case: NodeCase, names: list[str]) -> str:
    arguments = [command, "optimize", source, "-o", result, f"--opset={opset}"]
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return f"{'refused' if 'cannot express' in done.stderr else 'wrong'}: {done.stderr}"
    try:
        onnx.checker.check_model(model := onnx.load(result), full_check=True)
        return "same" if passes(model, case, names) else "wrong: other results"
    except Exception as error:  # the checker and the runtime have many of their own
        return f"wrong: {error}"


def usable(case: NodeCase) -> bool:
    values: list[Any] = [*case.inputs, *case.outputs]
    opsets = {opset.domain: opset.version for opset in case.model().opset_import}
    if "expanded" in case.name or opsets.get("", 0) < 7:
        return False
    if not all(isinstance(value, np.ndarray) and fits_npz(value) for value in values):
        return False
    try:
        onnx.checker.check_model(with_constant_parameters(case), full_check=True)
        return passes(case.model(), case, [value.name for value in case.model().graph.input])
    except Exception:  # as above
        return False


def main() -> None:
    parser = parser_with_paths(__doc__)
    parser.add_argument("opsets", type=int, nargs="*", default=[7, 9, 11, 13, 17, 23])
    parser.add_argument("--only", default="", help="a part of the tests' names")
    parser.add_argument("--refusals", action="store_true", help="print those too")
    options = parser.parse_args()
    counts = Counter[tuple[int, str]]()
    with tempfile.TemporaryDirectory() as folder:
        source, there, back = (Path(folder, name) for name in ("source.onnx", "there.onnx", "back.onnx"))
        for case in (case for case in node_cases() if options.only in case.name and usable(case)):
            names = [value.name for value in case.model().graph.input]
            onnx.save(with_constant_parameters(case), source)
            for opset in options.opsets:
                found = outcome(options.shapewright, source, there, opset, case, names)
                if found == "same" and opset < 21:
                    found = outcome(options.shapewright, there, back, 21, case, names)
                counts[opset, found.partition(":")[0]] += 1
                if found.startswith("wrong") or (options.refusals and found != "same"):
                    print(f"{case.name} at {opset}: {found[:300]!r}", file=sys.stderr)
    print("| opset | same results | refused | wrong |\n|---|---:|---:|---:|")
    for opset in options.opsets:
        print(
            f"| {opset} | "
            + " | ".join(f"{counts[opset, word]:,}" for word in ("same", "refused", "wrong"))
            + " |"
        )


if __name__ == "__main__":
    main()
