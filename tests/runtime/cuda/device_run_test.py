"""`run --device cuda` against ONNX Runtime: on the stand-in everywhere, and on a GPU where there is one."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

sys.path += [str(Path(__file__).parents[2] / layer) for layer in ("cli", "ops/kernels", "runtime")]
import device_families
import kernel_samples_test
import kernels_test
import model_runs
import node_values_test

NEGATE = "shapewright graph 1 opset 18 graph (x: float32[3]) { y = Neg(x) return y }"
STAND_IN = "lib/libshapewright-stand-in.so"
NO_GPU = "cannot use CUDA: .*(NVIDIA driver|`make cuda`)"
# fmt: off
WHOLLY_ON_DEVICE = [
    "bert", "conformer", "conformer_dynamo", "convnext", "deberta_v2", "efficientnet_same", "gpt2",
    "gpt2_past", "gpt_neo_dynamo", "gpt_neox", "llama_past", "longformer", "mistral_sliding",
    "qwen2_past_dynamo", "shufflenet_v2", "swin", "t5", "unet_centre_crop", "vit_interpolated",
    "vit_interpolated_dynamo", "whisper_decoder", "yolo_focus_topk",
]
# fmt: on


def with_module(shapewright, module):
    """`shapewright`, with each `run` on the device of this module, or of the CUDA one if it is empty."""

    def run(*arguments, **options):
        device = ["--device", "cuda"] if arguments[0] == "run" else []
        environment = os.environ | {"SHAPEWRIGHT_CUDA_MODULE": str(module)}
        return shapewright(*arguments, *device, env=environment, **options)

    return run


@pytest.fixture(scope="module")
def negate(tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "negate.swg"
    path.write_text(NEGATE)
    return path


@pytest.fixture(scope="module")
def programs(pytestconfig):
    return pytestconfig.getoption("--shapewright").resolve().parent


@pytest.fixture(scope="module")
def on_stand_in(shapewright, programs):
    return with_module(shapewright, programs.parent / STAND_IN)


@pytest.fixture(scope="module")
def on_cuda(shapewright, negate):
    run = with_module(shapewright, "")
    message = run("run", negate, check=False).stderr
    if re.search(NO_GPU, message):
        pytest.skip(message.strip())
    return run


@pytest.fixture(params=["on_stand_in", "on_cuda"])
def on_device(request):
    return request.getfixturevalue(request.param)


def test_models(shared_model, judge, shapewright, on_device, tmp_path):
    flags = model_runs.flags_of(json.loads(shared_model.with_suffix(".json").read_text()))
    shapewright("optimize", shared_model, "-o", tmp_path / "optimized.onnx", *flags)
    model_runs.assert_runs_right(shared_model, tmp_path / "optimized.onnx", judge, on_device, tmp_path)


@pytest.mark.parametrize(
    "family", ["unary", "broadcasting", "products", "windows", "rows", "top_k", "movement"]
)
def test_strided_operands(family, on_device, tmp_path):
    kernels_test.test_kernels_match_onnx_runtime(getattr(kernels_test, family), on_device, tmp_path)


def transfers_in(profile, model):
    """Those of anything but the model's inputs to the device, and its outputs to the host at the end."""
    inputs, outputs = (
        {re.escape(each.name) for each in side} for side in (model.graph.input, model.graph.output)
    )
    usual = rf"'({'|'.join(inputs)})' to the device.*|'({'|'.join(outputs)})' to the host"
    lines = [line.split(maxsplit=1)[1] for line in profile.split("transfer\n")[1].splitlines()]
    return [line for line in lines if not re.fullmatch(usual, line)]


@pytest.mark.parametrize("family", device_families.FAMILIES)
def test_each_form_of_a_kernel_runs_on_the_device(family, on_device, tmp_path):
    kernels_test.test_kernels_match_onnx_runtime(family, on_device, tmp_path)
    profile = on_device("run", "model.onnx", "--inputs=in.npz", "--profile", cwd=tmp_path).stdout
    assert transfers_in(profile, onnx.load(tmp_path / "model.onnx")) == []


@pytest.mark.parametrize("op", sorted(kernel_samples_test.MAKERS))
def test_types_and_extreme_values(op, on_device, tmp_path):
    kernel_samples_test.test_op_matches_onnx_runtime(op, on_device, tmp_path)


def test_onnx_node_tests(on_stand_in, tmp_path):
    """Not on a GPU, where starting a process for each would take half an hour."""
    node_values_test.test_every_node_test_with_kernels_passes(on_stand_in, tmp_path)


@pytest.mark.parametrize("name", WHOLLY_ON_DEVICE)
def test_only_inputs_and_outputs_are_transferred(name, shared, score, on_device, tmp_path):
    path = shared / "corpus/onnx" / f"{name}.onnx"
    model, spec = onnx.load(path), json.loads(path.with_suffix(".json").read_text())
    np.savez(tmp_path / "in.npz", **score.feeds(model, spec, spec["bindings"][0]))
    profile = on_device("run", path, "--inputs", tmp_path / "in.npz", "--profile").stdout
    assert re.search(r"[1-9]\d+ launches", profile)
    assert transfers_in(profile, model) == []


def test_the_profile_names_each_transfer(on_device, tmp_path):
    (tmp_path / "graph.swg").write_text(
        NEGATE.replace("y = Neg(x)", "a = Neg(x) as flip; y = Atan(a) as arc")
    )
    profile = on_device("run", tmp_path / "graph.swg", "--profile").stdout
    assert [line.strip() for line in profile.split("transfer\n")[1].splitlines()] == [
        "12  'x' to the device, for node 'flip' (Neg)",
        "12  'a' to the host, for node 'arc' (Atan)",
    ]


def test_without_a_gpu_the_message_says_why(shapewright, negate, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = with_module(shapewright, "")("run", negate, check=False)
    assert result.returncode == 1
    assert re.search(NO_GPU, result.stderr)
    assert "float32[3]" in shapewright("run", negate).stdout


def test_without_the_module_the_message_says_why(shapewright, negate, tmp_path):
    result = with_module(shapewright, tmp_path / "absent.so")("run", negate, check=False)
    assert (result.returncode, "cannot use CUDA" in result.stderr, "absent.so" in result.stderr) == (
        1,
        True,
        True,
    )


def test_a_device_is_chosen_by_its_index(shapewright, programs, negate):
    environment = os.environ | {"SHAPEWRIGHT_CUDA_MODULE": str(programs.parent / STAND_IN)}
    results = [
        shapewright("run", negate, "--device", device, env=environment, check=False)
        for device in ("cuda:1", "cuda:2", "cuda:x")
    ]
    assert [result.returncode for result in results] == [0, 1, 2]
    assert "there is no device 2" in results[1].stderr


def test_cuda_is_loaded_only_on_request(shapewright, negate):
    loaded = shapewright("run", negate, env=os.environ | {"LD_DEBUG": "files"}).stderr
    assert "libdnnl" in loaded
    assert not re.search("libcu(da|blas|dnn)|shapewright-cuda", loaded)
