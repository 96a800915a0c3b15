"""Export ResNet, ViT and Swin with random weights and fixed sizes, by both of PyTorch's exporters.

Beside each model goes what PyTorch gives for a batch of 3, and for ResNet also at 320 by 320.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torchvision import models  # type: ignore[import-not-found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    vit = models.VisionTransformer(224, 16, num_layers=12, num_heads=3, hidden_dim=192, mlp_dim=768)
    torch.nn.init.normal_(vit.heads.head.weight)  # it starts as zeros
    for name, model in {"resnet": models.resnet50(), "vit": vit, "swin": models.swin_t()}.items():
        model.eval()
        for side in (224, 320) if name == "resnet" else (224,):
            x = torch.randn(3, 3, side, side)
            np.savez(folder / f"{name}.{side}.npz", x=x.numpy(), y=model(x).detach().numpy())
        for exporter, batch in product(("script", "dynamo"), (1, 2)):
            torch.onnx.export(
                model,
                (torch.randn(batch, 3, 224, 224),),
                folder / f"{name}.{exporter}.{batch}.onnx",
                input_names=["x"],
                dynamo=exporter == "dynamo",
            )


if __name__ == "__main__":
    main()
