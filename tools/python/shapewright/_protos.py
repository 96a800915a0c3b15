"""Takes the weights out of a ModelProto, which protobuf would copy several times over to serialise them."""

from __future__ import annotations

from math import prod

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from onnx import ModelProto

# In elements. Below these, to take a tensor or a model apart costs more than it saves.
LARGE_TENSOR = 4096
LARGE_MODEL = 1 << 19


def fields_of(message: Any) -> dict[str, Any]:
    """Raises ValueError if that would lose a field which this release of onnx does not know."""
    from google.protobuf.unknown_fields import UnknownFieldSet

    if len(UnknownFieldSet(message)):
        raise ValueError
    return {field.name: value for field, value in message.ListFields()}


def parts_of(model: ModelProto) -> tuple[bytes, dict[int, bytes]]:
    """The model without the data of its large initializers, and that data by their places."""
    tensors = list(model.graph.initializer)
    sizes = [prod(tensor.dims[:]) for tensor in tensors]
    large = [at for at, size in enumerate(sizes) if size >= LARGE_TENSOR and tensors[at].HasField("raw_data")]
    if sum(sizes[at] for at in large) < LARGE_MODEL:
        return model.SerializeToString(), {}
    try:
        weights = {}
        for at in large:
            fields = fields_of(tensors[at])
            weights[at] = fields.pop("raw_data")
            tensors[at] = type(tensors[at])(**fields)
        whole = fields_of(model)
        whole["graph"] = fields_of(model.graph) | {"initializer": tensors}
        return type(model)(**whole).SerializeToString(), weights
    except ValueError:  # also for a name that is not UTF-8, which protobuf reads but does not set
        return model.SerializeToString(), {}
