"""`lower --to tosa` on every model of the shared corpus, at fixed sizes. `make test-tosa` runs this."""

import pytest

from tests.formats.tosa import corpus, tosa_tools

# Each has a size that is set by data.
REFUSED = {"faster_rcnn", "runtime_bounds", "topk_then_slice"}


def pytest_generate_tests(metafunc):
    folder = metafunc.config.getoption("--shared").resolve() / "corpus"
    patterns = {
        "exported": ["onnx/*.onnx"],
        "converted": ["tflite*/*.tflite", "tflite/*.pb"],
        "int8": ["tflite_public/*_int8.tflite"],
    }
    for name in patterns.keys() & metafunc.fixturenames:
        models = [
            model
            for pattern in patterns[name]
            for model in sorted(folder.glob(pattern))
            if model.stem not in REFUSED
        ]
        metafunc.parametrize(name, models, ids=[model.name for model in models])


@pytest.mark.parametrize("binding", [0, 1])
def test_an_exported_model_gives_what_onnx_runtime_gives(shapewright, score, exported, binding):
    corpus.check_onnx(shapewright, score, exported, binding)


def test_a_tensorflow_model_gives_its_recorded_outputs(shapewright, converted):
    corpus.check_tensorflow(shapewright, converted)


def test_vela_puts_an_int8_model_on_the_npu(shapewright, int8):
    assert tosa_tools.operators_left_by_vela(corpus.check_tensorflow(shapewright, int8)) == 0
