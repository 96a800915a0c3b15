"""The executor against ONNX Runtime on the corpus and the cases, at every binding."""

import json

import numpy as np
import onnx


def with_ties_in_order(found, wanted):
    """A detector ranks its rows by score, and rounding decides between scores that are one float apart.

    Rows are moved to where `wanted` has them only if a float output shows that their scores tie.
    """
    scores = [
        name for name, data in wanted.items() if data.ndim == 1 and data.dtype.kind == "f" and data.size
    ]
    if not scores or any(found[name].shape != data.shape for name, data in wanted.items()):
        return found
    ranks = wanted[scores[0]]
    names = [name for name, data in wanted.items() if data.shape[:1] == ranks.shape]
    ours, theirs = (
        np.hstack([side[name].reshape(len(ranks), -1) for name in names]) for side in (found, wanted)
    )
    distances = np.abs(theirs[:, None] - ours).max(axis=2)
    distances[~np.isclose(ranks[:, None], ranks, rtol=1e-6, atol=0)] = np.inf
    order = distances.argmin(axis=1)
    return found | {name: found[name][order] for name in names} if len(set(order)) == len(order) else found


def test_model_runs_as_in_onnx_runtime_before_and_after_optimize(shared_model, score, shapewright, tmp_path):
    spec = json.loads(shared_model.with_suffix(".json").read_text())
    model = onnx.load(shared_model)
    reference = score.session(model)
    is_detector = b"NonMaxSuppression" in model.SerializeToString()  # also where it is in a branch
    assumptions = [word for fact in spec.get("assume", []) for word in ("--assume", fact)]
    shapewright("optimize", shared_model, "-o", tmp_path / "optimized.onnx", *assumptions)
    for binding in spec["bindings"]:
        feeds = score.feeds(model, spec, binding)
        wanted = score.run(reference, feeds)
        np.savez(tmp_path / "in.npz", **feeds)
        for path in (shared_model, tmp_path / "optimized.onnx"):
            shapewright("run", path, "--inputs", "in.npz", "--outputs", "out.npz", cwd=tmp_path)
            with np.load(tmp_path / "out.npz") as archive:
                found = dict(archive)
            if is_detector:
                found = with_ties_in_order(found, wanted)
            for name, data in wanted.items():
                assert score.same(data, found[name]), f"{name} of {path.name} at {binding}"
