"""Fill a folder with links to the full-size models that the hub holds as ONNX: about 500 MB."""

import argparse
from pathlib import Path

from hub_models import MODELS
from huggingface_hub import hf_hub_download


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for entry in MODELS:
        link = folder / f"{entry.name}.onnx"
        link.unlink(missing_ok=True)
        link.symlink_to(hf_hub_download(entry.repository, entry.file))


if __name__ == "__main__":
    main()
