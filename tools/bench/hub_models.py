"""Checks every dimension that `infer` and `optimize` annotate in full-size models, under ONNX Runtime.

Downloads about 500 MB from the Hugging Face hub. Exit status 1 if a dimension is wrong or outputs differ.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from scoring import load_scorer, parser_with_paths


@dataclass
class HubModel:
    name: str
    repository: str
    file: str
    bindings: list[dict[str, int]]
    inputs: dict[str, dict[str, Any]]  # as score.py reads them


MODELS = [
    HubModel(
        "MiniLM",
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model.onnx",
        [{"batch_size": batch, "sequence_length": length} for batch, length in [(1, 1), (2, 7), (3, 40)]],
        {"input_ids": {"low": 0, "high": 30000}, "attention_mask": {"fill": 1}},
    ),
    HubModel(
        "Piper",
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        [{"batch_size": batch, "phonemes": length} for batch, length in [(1, 1), (1, 4), (2, 5), (1, 13)]],
        {
            "input": {"low": 1, "high": 100},
            "input_lengths": {"fill": "phonemes"},
            "scales": {"value": [0, 1, 0]},  # no noise, so that two runs agree
        },
    ),
    HubModel(
        "Kokoro",
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        "onnx/model.onnx",
        [{"sequence_length": length} for length in (2, 3, 5)],
        {"input_ids": {"low": 1, "high": 100}, "style": {"low": -0.1, "high": 0.1}, "speed": {"fill": 4}},
    ),
]


def seed_random_ops(model: onnx.ModelProto) -> None:
    """Without a seed, ONNX Runtime's random numbers depend on the place of the node in the graph."""
    for node in model.graph.node:
        if node.op_type.startswith("Random") and all(item.name != "seed" for item in node.attribute):
            node.attribute.append(onnx.helper.make_attribute("seed", 1.0))


def prepare(entry: HubModel, cache: Path | None, folder: Path) -> Path:
    model = onnx.load(hf_hub_download(entry.repository, entry.file, cache_dir=cache))
    seed_random_ops(model)
    source = folder / "model.onnx"
    onnx.save(model, source)
    source.with_suffix(".json").write_text(json.dumps({"bindings": entry.bindings, "inputs": entry.inputs}))
    return source


def check(scorer: ModuleType, command: Path, verb: str, source: Path, name: str) -> bool:
    target = source.with_name("result.onnx")
    subprocess.run([command, verb, source, "-o", target], check=True, stdout=subprocess.DEVNULL)
    score = scorer.score_model(source, target, True)
    figures = (score.nodes, score.static + score.exact, score.unknown, score.wrong)
    print(f"| {name} | {verb} | {' | '.join(f'{figure:,}' for figure in figures)} |", flush=True)
    for fault in score.faults[:10]:
        print(fault, file=sys.stderr)
    return not score.faults


def main() -> int:
    parser = parser_with_paths(__doc__)
    parser.add_argument("--cache", type=Path, help="where to keep the downloads")
    parser.add_argument("--only", default="", help="check only the models whose name contains this")
    options = parser.parse_args()
    scorer = load_scorer(options.shared)
    print("| model | command | nodes | exact | unknown | wrong |\n|---|---|--:|--:|--:|--:|")
    passed = []
    for entry in (entry for entry in MODELS if options.only in entry.repository):
        with tempfile.TemporaryDirectory() as folder:
            source = prepare(entry, options.cache, Path(folder))
            for verb in ("infer", "optimize"):
                passed.append(check(scorer, options.shapewright.resolve(), verb, source, entry.repository))
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
