import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aspectra import AspectraError, CancelledError, ProgressCallback
from aspectra.progress import set_callback
from aspectra.training.pretrained import cache
from aspectra.training.pretrained.backends import OnnxBackend
from aspectra.training.pretrained.catalog import ENGLISH


@pytest.fixture
def computed(monkeypatch):
    """The sequences that have been run."""
    sequences, run = [], OnnxBackend.run
    monkeypatch.setattr(OnnxBackend, "run", lambda self, batch: sequences.extend(batch) or run(self, batch))
    return sequences


def test_each_text_is_computed_once(load_models, computed):
    cold = load_models().embed_texts(["Rude staff", "Tiny room", "Rude staff"], "Embedding")
    warm = load_models().embed_texts(["Tiny room", "Fresh coffee", "Rude staff"], "Embedding")
    assert len(computed) == 3
    assert np.array_equal(cold[[1, 0, 2]], warm[[0, 2, 2]])


def test_key_separates_premise_from_hypothesis():
    assert cache.compute_key("a b", "c") != cache.compute_key("a", "b c")


def test_changed_model_is_not_served_from_cache(load_models, computed, pretrained_directory, tmp_path, monkeypatch):
    load_models().embed_texts(["Rude staff"], "Embedding")
    directory = shutil.copytree(pretrained_directory, tmp_path / "models")
    path = directory / ENGLISH.sentence.name / "config.json"
    path.write_text(path.read_text().replace("1e-07", "1e-05"))
    monkeypatch.setenv("ASPECTRA_PRETRAINED_DIR", str(directory))
    load_models().embed_texts(["Rude staff"], "Embedding")
    assert len(computed) == 2


def test_cancelled_run_resumes(load_models, computed, reviews):
    class CancelAfterFirstStep(ProgressCallback):
        step_count = 0

        def on_steps(self, stage, count):
            self.step_count += count

        def is_cancelled(self):
            return self.step_count > 0

    texts, callback = reviews["review"].unique(maintain_order=True).to_list()[:400], CancelAfterFirstStep()
    with set_callback(callback), pytest.raises(CancelledError):
        load_models().embed_texts(texts, "Embedding")
    computed.clear()
    load_models().embed_texts(texts, "Embedding")
    assert 0 < len(computed) == 400 - callback.step_count


def test_concurrent_runs_agree(load_models, reviews):
    texts = reviews["review"].to_list()
    with ThreadPoolExecutor(3) as executor:
        first, *others = executor.map(lambda _: load_models().embed_texts(texts, "Embedding"), range(3))
    assert all(np.array_equal(first, other) for other in others)


def test_cache_is_private_and_holds_no_text(load_models, cache_path):
    load_models().score_entailment(["Zanzibar was lovely"], ["The sentiment is positive."], "Labeling")
    assert list(cache_path.parent.iterdir()) == [cache_path]
    assert b"anzibar" not in cache_path.read_bytes()
    assert sys.platform == "win32" or cache_path.stat().st_mode & 0o077 == 0


def test_oldest_entries_are_evicted(cache_path, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_BYTES", 200_000)
    keys = [cache.compute_key(str(index)) for index in range(1000)]
    with cache.open_cache() as outputs:
        for start in range(0, len(keys), 20):
            outputs.write((key, np.ones(200)) for key in keys[start : start + 20])
        assert outputs.read(keys[0]) is None
        assert outputs.read(keys[-1]).tolist() == [1] * 200
    assert cache_path.stat().st_size < 250_000


@pytest.mark.parametrize("is_directory_blocked", [False, True])
def test_unusable_cache_names_the_remedy(load_models, cache_path, is_directory_blocked):
    path = cache_path.parent if is_directory_blocked else cache_path
    path.parent.mkdir(exist_ok=True)
    path.write_text("Not a database")
    with pytest.raises(AspectraError, match=r"Cannot use the cache .* set ASPECTRA_CACHE_DIR"):
        load_models().embed_texts(["Good"], "Embedding")
