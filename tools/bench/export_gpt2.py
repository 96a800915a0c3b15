"""Export full-size GPT-2 with its language-model head as ONNX, with a dynamic batch and sequence."""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM


class Logits(torch.nn.Module):  # type: ignore[misc]  # torch is not among the packages that mypy sees
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(
            "openai-community/gpt2", attn_implementation="eager"
        )

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    names = ["input_ids", "attention_mask"]
    torch.onnx.export(
        Logits().eval(),
        tuple(torch.ones(2, 7, dtype=torch.int64) for _ in names),
        parser.parse_args().output,
        input_names=names,
        output_names=["logits"],
        dynamic_axes={name: {0: "batch", 1: "seq"} for name in [*names, "logits"]},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
