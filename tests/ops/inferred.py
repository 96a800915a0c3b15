"""Runs `infer` on a model and holds what it wrote against real tensors."""

import onnx

REQUIRES_KEY = "shapewright.requires"


def infer(shapewright, folder, model, *flags):
    """The annotated model and None, or None and the command's complaint."""
    source, target = folder / "in.onnx", folder / "out.onnx"
    source.write_bytes(model.SerializeToString())
    result = shapewright("infer", source, "-o", target, *flags, check=False)
    assert result.returncode in (0, 1), f"exit status {result.returncode}: {result.stderr}"
    return (None, result.stderr) if result.returncode else (onnx.load_from_string(target.read_bytes()), None)


def value_of(text, sizes):
    """The value of a written expression, or None if it names a size that `sizes` lacks."""
    try:
        return eval(text, {"__builtins__": {}, "min": min, "max": max, "abs": abs}, sizes)
    except NameError:
        return None


def broken_requirements(model, sizes):
    facts = [entry.value for entry in model.metadata_props if entry.key == REQUIRES_KEY]
    return [fact for fact in facts if not value_of(fact, sizes)]


class Verdict:
    """What is wrong and what is unknown in the annotations of one run."""

    def __init__(self, sizes):
        self.sizes = dict(sizes)
        self.fresh = dict(sizes)  # a fresh symbol takes the size at which it first stands alone
        self.wrong = []
        self.unknown = []

    def judge(self, name, annotation, value):
        """`value` is an array, a list for a sequence, a dict for a map, or None for an empty optional."""
        kind = annotation.WhichOneof("value")
        if kind is None:
            self.unknown.append(f"{name}: no type")
        elif kind == "optional_type":
            if value is not None:
                self.judge(name, annotation.optional_type.elem_type, value)
        elif (kind == "sequence_type") != isinstance(value, list) or (kind == "map_type") != isinstance(
            value, dict
        ):
            self.wrong.append(f"{name}: annotated {kind}, really {type(value).__name__}")
        elif kind == "sequence_type":
            self._judge_members(name, annotation.sequence_type.elem_type, value)
        elif kind == "tensor_type":
            self._judge_tensor(name, annotation.tensor_type, value)

    def _judge_members(self, name, annotation, members):
        """One annotation stands for all members, so it can be exact only if they are alike."""
        known = len(self.unknown)
        for member in members:
            self.judge(name, annotation, member)
        if len({getattr(member, "shape", None) for member in members}) > 1:
            del self.unknown[known:]

    def _judge_tensor(self, name, tensor, array):
        real = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        if tensor.elem_type != real:
            faults = self.wrong if tensor.elem_type else self.unknown
            faults.append(f"{name}: element type {tensor.elem_type}, really {real}")
        if not tensor.HasField("shape"):
            self.unknown.append(f"{name}: no rank")
            return
        dims = [
            dim.dim_param or (str(dim.dim_value) if dim.HasField("dim_value") else "_")
            for dim in tensor.shape.dim
        ]
        message = f"{name}: annotated [{', '.join(dims)}], really {list(array.shape)}"
        for dim, size in zip(dims, array.shape, strict=False):
            if dim.isidentifier() and dim != "_":
                self.fresh.setdefault(dim, size)
        if len(dims) != array.ndim or any(
            value_of(dim, self.fresh) not in (None, size) for dim, size in zip(dims, array.shape, strict=True)
        ):
            self.wrong.append(message)
        elif any(value_of(dim, self.sizes) is None for dim in dims):
            self.unknown.append(message)
