"""A loaded model is independent of its directory."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from aspectra import Rater, analyse
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.persistence.model_directory import load_artifacts, save_artifacts

SAVED_MODELS = Path(__file__).parents[1] / "saved" / "format-1"
TEXTS = ["Lovely staff, tiny room.", "Such a fair price"]


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_embedder_is_unchanged_after_directory_is_overwritten(model, tmp_path):
    path = shutil.copytree(model, tmp_path / "model")
    loaded_rater, other_rater = Rater.load(path), Rater.load(SAVED_MODELS / "fast")
    other_rater.save(path)
    vectors = loaded_rater.embedder.embed(TEXTS)
    assert vectors.equals(Rater.load(model).embedder.embed(TEXTS))
    assert not vectors.equals(other_rater.embedder.embed(TEXTS))


def test_model_can_be_saved_and_analysed_after_directory_is_deleted(model, unseen, tmp_path):
    path = shutil.copytree(model, tmp_path / "model")
    rater = Rater.load(path)
    shutil.rmtree(path)
    rater.save(tmp_path / "resaved")
    assert read_files(tmp_path / "resaved") == read_files(model)
    assert analyse(rater, unseen).tables["themes"].height > 0
    assert pickle.loads(pickle.dumps(rater)).embedder.embed(TEXTS).equals(rater.embedder.embed(TEXTS))


def test_model_can_be_saved_over_its_directory(model, tmp_path):
    path = shutil.copytree(model, tmp_path / "model")
    Rater.load(path).save(path)
    assert read_files(path) == read_files(model)


@pytest.mark.parametrize("network", ["fast", "transformer", "ngram", "sentence-cnn"])
def test_from_components_reproduces_saved_files(network, tmp_path):
    loaded = load_artifacts(SAVED_MODELS / network)
    has_encoder = loaded.manifest.uses_subwords
    rebuilt = ModelArtifacts.from_components(
        loaded.manifest.model_copy(update={"checksums": {}}),
        vocabulary=loaded.vocabulary,
        arrays=loaded.arrays,
        graph=loaded.graph,
        weights=loaded.weights,
        tokenizer_definition=loaded.subword_tokenizer.definition if has_encoder else None,
        encoder_config=loaded.get_file("encoder.json").decode() if has_encoder else None,
        vectors=loaded.vectors,
    )
    save_artifacts(rebuilt, tmp_path / "model")
    assert read_files(tmp_path / "model") == read_files(SAVED_MODELS / network)


@pytest.mark.parametrize(("network", "message"), [("fast", "`vectors`"), ("transformer", "tokenizer.json")])
def test_from_components_requires_the_components_that_the_manifest_implies(network, message):
    loaded = load_artifacts(SAVED_MODELS / network)
    with pytest.raises(ValueError, match=message):
        ModelArtifacts.from_components(
            loaded.manifest,
            vocabulary=loaded.vocabulary,
            arrays=loaded.arrays,
            graph=loaded.graph,
            weights=loaded.weights,
        )


def test_format_1_manifest_is_saved_without_later_fields(tmp_path):
    source = SAVED_MODELS / "fast"
    Rater.load(source).save(tmp_path / "copy")
    for name in ("model.json", "vectors/model.json"):
        assert json.loads((tmp_path / "copy" / name).read_bytes()) == json.loads((source / name).read_bytes())
    assert Rater.load(tmp_path / "copy").artifacts.vocabulary.tokenizer_version == 1
