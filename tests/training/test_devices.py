import pytest
import torch

import aspectra
from aspectra.errors import AspectraError
from aspectra.training.devices import select_device
from aspectra.workflows.training_context import start_training


@pytest.fixture
def mock_machine(monkeypatch):
    def configure_machine(gpu_count, process_count=None, local_rank=0):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu_count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        if process_count:
            monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
            monkeypatch.setenv("LOCAL_WORLD_SIZE", str(process_count))
            monkeypatch.setenv("LOCAL_RANK", str(local_rank))

    return configure_machine


@pytest.mark.parametrize(
    ("device", "machine", "expected"),
    [
        ("auto", (0,), "cpu"),
        ("auto", (2,), "cuda:0"),
        ("cpu", (2,), "cpu"),
        ("CUDA", (2,), "cuda:0"),
        ("cuda:1", (2,), "cuda:1"),
        (torch.device("cuda", 1), (2,), "cuda:1"),
        ("auto", (2, 2, 1), "cuda:1"),
        ("cuda:1", (2, 1), "cuda:1"),
        ("auto", (0, 4, 3), "cpu"),
        ("cpu", (1, 4, 3), "cpu"),
    ],
)
def test_select_device(mock_machine, device, machine, expected):
    mock_machine(*machine)
    assert select_device(device) == torch.device(expected)


@pytest.mark.parametrize(
    ("device", "machine", "message"),
    [
        ("gpu", (1,), "Choose from: auto, cpu, cuda, cuda:N"),
        ("cuda:-1", (1,), "Choose from"),
        ("cuda", (0,), "no GPU|without CUDA"),
        ("cuda:2", (2,), "only cuda:0, cuda:1"),
        ("auto", (1, 2, 0), "2 processes on a machine with 1 GPU.*--nproc-per-node 1"),
        ("auto", (1, 2, 1), "2 processes on a machine with 1 GPU"),
        ("cuda:0", (2, 2), "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_unavailable_device_is_rejected(mock_machine, device, machine, message):
    mock_machine(*machine)
    with pytest.raises(AspectraError, match=message):
        select_device(device)


def test_training_uses_cpu_on_request_despite_gpu(mock_machine):
    mock_machine(1)
    with start_training(0, None, False, [], "cpu") as context:
        assert context.device == torch.device("cpu")


def test_workflows_pass_device_on():
    reviews = [{"review": f"The room was fine {index}.", "rooms": 1 + index % 5} for index in range(200)]
    with pytest.raises(AspectraError, match="`device` is 'tpu'"):
        aspectra.train(reviews, "review", "rooms", device="tpu")
    with pytest.raises(AspectraError, match="`device` is 'tpu'"):
        aspectra.train_vectors(reviews, "review", device="tpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a GPU.")
def test_exhausted_gpu_gives_message():
    with pytest.raises(AspectraError, match="The GPU ran out"), start_training(0, None, False, [], "cuda:0") as context:
        torch.empty(2**42, device=context.device)
