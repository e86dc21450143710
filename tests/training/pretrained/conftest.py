import pytest
import torch

from aspectra.training.pretrained.models import load_pretrained_models


@pytest.fixture(autouse=True)
def cache_path(tmp_path, monkeypatch):
    """The file of a cache that starts empty in each test."""
    monkeypatch.setenv("ASPECTRA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "teacher-outputs.sqlite"


@pytest.fixture
def load_models():
    return lambda language="en": load_pretrained_models(language, torch.device("cpu"))
