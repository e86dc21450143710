"""A failed allocation gives a message, whichever library it fails in."""

import errno
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper

import aspectra
from aspectra.errors import AspectraError, OutOfMemoryError, translate_memory_errors
from aspectra.training import vectors as vector_training

SAVED_MODEL = Path(__file__).parent / "saved" / "format-1" / "fast"
IMPOSSIBLE_SIZE = 2**55  # elements; more than any address space holds


def allocate_with_numpy(*_, **__):
    np.empty(IMPOSSIBLE_SIZE)


def allocate_with_torch(*_, **__):
    torch.empty(IMPOSSIBLE_SIZE)


def allocate_with_onnx_runtime(*_, run=onnxruntime.InferenceSession.run, **__):
    graph = helper.make_graph(
        [helper.make_node("ConstantOfShape", ["shape"], ["zeros"])],
        "allocate",
        [helper.make_tensor_value_info("shape", TensorProto.INT64, [1])],
        [helper.make_tensor_value_info("zeros", TensorProto.FLOAT, [None])],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    run(onnxruntime.InferenceSession(model.SerializeToString()), None, {"shape": np.array([IMPOSSIBLE_SIZE])})


def fail_on_gpu(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 8 GiB")


@pytest.fixture
def reviews_file(reviews, tmp_path):
    reviews.head(30).write_csv(path := tmp_path / "reviews.csv")
    return path


@pytest.mark.parametrize(
    ("allocate", "message"),
    [
        (allocate_with_numpy, "Error: Memory ran out."),
        (allocate_with_torch, "Error: Memory ran out."),
        (allocate_with_onnx_runtime, "Error: Memory ran out."),
        (fail_on_gpu, "Error: The GPU ran out of memory. Stop other programs that use it, or give --device cpu."),
    ],
)
def test_training_reports_failed_allocation(cli, reviews_file, tmp_path, monkeypatch, allocate, message):
    monkeypatch.setattr(vector_training, "train_vector_model", allocate)
    result = cli("vectors", "train", reviews_file, "--text", "review", "-o", tmp_path / "model")
    assert result.returncode == 2
    assert message in result.stderr
    with pytest.raises(OutOfMemoryError):
        aspectra.train_vectors(reviews_file, "review")


def test_rating_reports_failed_allocation_with_token_count(monkeypatch):
    rater = aspectra.Rater.load(SAVED_MODEL)
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", allocate_with_onnx_runtime)
    with pytest.raises(OutOfMemoryError, match="Memory ran out on a batch whose longest review has 4 tokens"):
        rater.rate(["the room was clean"])


def test_loading_reports_failed_allocation(monkeypatch):
    def fail_to_load(*_, **__):
        raise RuntimeError("Exception during initialization: std::bad_alloc")

    monkeypatch.setattr(onnxruntime, "InferenceSession", fail_to_load)
    with pytest.raises(OutOfMemoryError, match="while loading the model"):
        aspectra.Rater.load(SAVED_MODEL)


@pytest.mark.parametrize(
    "cause",
    [
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("bad allocation"),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
    ],
)
def test_wrapped_allocation_failure_is_translated(cause):
    with pytest.raises(MemoryError, match=r"ran out"), translate_memory_errors():
        raise AspectraError("The model is damaged.") from cause


@pytest.mark.parametrize(
    "error", [RuntimeError("shapes differ"), AspectraError("Row 3 has the rating 'it ran out of memory'.")]
)
def test_other_errors_are_unchanged(error):
    with pytest.raises(type(error)) as error_info, translate_memory_errors():
        raise error
    assert error_info.value is error
