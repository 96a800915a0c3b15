"""Holds `run` to the oracles on a shared model, at every binding."""

import json

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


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


def flags_of(spec):
    return [f"--assume={fact}" for fact in spec.get("assume", [])] + names_flag(spec)


def names_flag(spec):
    return ["--trust-names"] if spec.get("trust_names") else []


def oracle_outputs(model, feeds, judge):
    """Each run has its own session, since a BatchNormalization that trains changes the one that it is in."""
    runner = judge.score.session(model) if judge.loads(model) else ReferenceEvaluator(model)
    return dict(zip((value.name for value in model.graph.output), runner.run(None, feeds), strict=True))


def assert_runs_right(source, optimized, judge, shapewright, folder):
    spec = json.loads(source.with_suffix(".json").read_text())
    model = onnx.load(source)
    is_detector = b"NonMaxSuppression" in model.SerializeToString()  # also where it is in a branch
    files = ("--inputs", folder / "in.npz", "--outputs", folder / "out.npz")
    for binding in spec["bindings"]:
        feeds = judge.score.feeds(model, spec, binding)
        wanted = oracle_outputs(model, feeds, judge)
        np.savez(folder / "in.npz", **feeds)
        for path in (source, optimized):
            shapewright("run", path, *files)
            with np.load(folder / "out.npz") as archive:
                found = dict(archive)
            if is_detector:
                found = with_ties_in_order(found, wanted)
            for name, data in wanted.items():
                assert judge.score.same(data, found[name]), f"{name} of {path} at {binding}"
    for binding in spec.get("rejected", []):
        np.savez(folder / "in.npz", **judge.score.feeds(model, spec, binding))
        assert shapewright("run", source, *files, check=False).returncode == 1, binding
        if (status := shapewright("run", optimized, *files, check=False).returncode) != 1:
            with np.load(folder / "out.npz") as archive:
                assert status == 0 and not any(data.size for data in archive.values()), binding
