"""The ops of ai.onnx.ml against ONNX Runtime."""

import pytest
from single_node import ML, Case, check

STUMP = {
    "nodes_modes": ["LEAF"],
    "nodes_values": [0.0],
    **{f"nodes_{name}ids": [0] for name in ("tree", "node", "feature", "truenode", "falsenode")},
}


def leaves(prefix):
    return {
        **STUMP,
        f"{prefix}_weights": [1.0],
        **{f"{prefix}_{name}ids": [0] for name in ("", "node", "tree")},
    }


def machine(classes):
    return {
        "classlabels_ints": list(range(classes)),
        "coefficients": [1.0] * classes * (classes - 1),
        "vectors_per_class": [1] * classes,
        "support_vectors": [1.0] * 3 * classes,
        "rho": [1.0] * (classes * (classes - 1) // 2),
        "kernel_params": [1.0] * 3,
    }


def classical_cases(samples):
    line = {"coefficients": [1.0] * 3, "intercepts": [1.0]}
    for op, attributes, outputs in [
        ("LinearClassifier", {**line, "classlabels_strings": ["no", "yes"]}, 2),
        ("LinearRegressor", {"coefficients": [1.0] * 6, "targets": 2}, 1),
        ("SVMClassifier", machine(2), 2),
        ("SVMClassifier", machine(4), 2),
        ("SVMClassifier", {**machine(4), "prob_a": [1.0] * 6, "prob_b": [1.0] * 6}, 2),
        ("SVMRegressor", {"coefficients": [1.0] * 3, "rho": [1.0], "kernel_params": [1.0] * 3}, 1),
        ("TreeEnsembleClassifier", {**leaves("class"), "classlabels_int64s": [3, 4]}, 2),
        ("TreeEnsembleRegressor", {**leaves("target"), "n_targets": 2}, 1),
        ("FeatureVectorizer", {"inputdimensions": [5]}, 1),
        ("OneHotEncoder", {"cats_int64s": [1, 2]}, 1),
        ("Normalizer", {"norm": "L1"}, 1),
        ("Scaler", {"scale": [1.0], "offset": [1.0]}, 1),
        ("Imputer", {"imputed_value_floats": [1.0]}, 1),
        ("LabelEncoder", {"keys_floats": [1.0], "values_strings": ["one"]}, 1),
        ("ZipMap", {"classlabels_int64s": [1, 2, 3]}, 1),
    ]:
        yield Case(op, ["n, 3" if op.startswith("Tree") else samples], attributes, outputs, ML, least=1)
    yield Case("ArrayFeatureExtractor", [samples, "int64: a, b"], domain=ML)
    yield Case(
        "CategoryMapper", [f"int64: {samples}"], {"cats_int64s": [1], "cats_strings": ["a"]}, domain=ML
    )


@pytest.mark.parametrize("case", [*classical_cases("n, 3"), *classical_cases("3")], ids=str)
def test_shapes_and_requirements_hold_wherever_onnx_runtime_runs(shapewright, tmp_path, case):
    check(shapewright, tmp_path, case)
