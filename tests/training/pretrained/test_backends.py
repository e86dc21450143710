import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from aspectra.training.pretrained import backends
from aspectra.training.pretrained.catalog import ENGLISH
from aspectra.training.pretrained.files import ModelFiles
from aspectra.training.pretrained.graph import MAX_TOKENS

SEQUENCES = [np.random.default_rng(length).integers(1, 30, length).tolist() for length in (40, 2, 9, 3, MAX_TOKENS)]


@pytest.fixture(params=[ENGLISH.entailment, ENGLISH.sentence], ids=["deberta", "bert"])
def files(request, pretrained_directory, tmp_path):
    """A stand-in with random weights and four attention heads."""
    directory = shutil.copytree(pretrained_directory / request.param.name, tmp_path / "model")
    config_path, weights_path = directory / "config.json", directory / "model.safetensors"
    config_path.write_text(config_path.read_text().replace('"num_attention_heads": 1', '"num_attention_heads": 4'))
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(name.endswith("LayerNorm.weight"), 0.15, weight.shape).astype(np.float16)
        for name, weight in load_file(weights_path).items()
    }
    save_file(weights, weights_path, {"format": "pt"})
    return ModelFiles(directory)


def run_backend(backend, sequences):
    outputs = dict(backend.run(sequences))
    return np.array([outputs[index] for index in range(len(sequences))])


def test_graph_matches_transformers(files):
    expected = run_backend(backends.TorchBackend(files, torch.device("cpu")), SEQUENCES)
    for quantization, tolerance in [("none", 1e-5), ("per-sequence", 0.15), ("per-token", 0.15)]:
        outputs = run_backend(backends.OnnxBackend(files, quantization), SEQUENCES)
        assert outputs == pytest.approx(expected, abs=tolerance)


def test_output_does_not_depend_on_other_sequences(files):
    backend = backends.OnnxBackend(files, "per-sequence")
    assert np.array_equal(run_backend(backend, SEQUENCES)[3], run_backend(backend, SEQUENCES[3:4])[0])
