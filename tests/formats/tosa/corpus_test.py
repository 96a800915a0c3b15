"""`lower --to tosa` on a sample of the shared corpus. `make test-tosa` runs whole_corpus.py."""

import pytest

from tests.formats.tosa import corpus, tosa_tools


@pytest.mark.parametrize("name", ["gpt2_past", "shufflenet_v2", "streaming_loop", "yolo_focus_topk"])
def test_an_exported_model_gives_what_onnx_runtime_gives(shapewright, shared, score, name):
    corpus.check_onnx(shapewright, score, shared / f"corpus/onnx/{name}.onnx")


@pytest.mark.parametrize(
    "name", ["causal_attention.pb", "column_then_gather_nd.tflite", "cropping_unet.tflite"]
)
def test_a_tensorflow_model_gives_its_recorded_outputs(shapewright, shared, name):
    corpus.check_tensorflow(shapewright, shared / "corpus/tflite" / name)


@pytest.mark.parametrize(
    "name", ["keyword_spotting_int8", "micro_speech_int8", "resnet_int8", "strided_slice_int16_7"]
)
def test_a_quantised_model_has_only_integers_and_no_transposes(shapewright, shared, name):
    text = corpus.check_tensorflow(shapewright, shared / f"corpus/tflite_public/{name}.tflite")
    assert "pro_fp" not in text
    assert "transpose" not in tosa_tools.ops(text)
