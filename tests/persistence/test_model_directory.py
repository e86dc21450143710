"""Loading a model executes no code from it, and reads nothing outside its directory."""

import json
import pickle
import shutil
import zlib

import numpy as np
import onnx
import pytest
import safetensors.numpy

from aspectra import AspectraError, Embedder, Rater
from aspectra.inference.loading import load_model

FILE_NAMES = ["model.json", "vocabulary.json", "arrays.safetensors", "weights.safetensors", "model.onnx"]


@pytest.fixture
def model_copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "model")


def update_manifest(directory, update):
    manifest = json.loads((directory / "model.json").read_text())
    update(manifest)
    (directory / "model.json").write_text(json.dumps(manifest))


def replace_file(directory, file_name, content):
    """Replace a file, and update its checksum to match."""
    (directory / file_name).write_bytes(content)
    update_manifest(directory, lambda manifest: manifest["checksums"].update({file_name: zlib.crc32(content)}))


@pytest.mark.parametrize("entry_name", [*FILE_NAMES, "vectors", "vectors/model.onnx"])
def test_link_out_of_directory_is_rejected(model_copy, tmp_path, entry_name):
    (model_copy / entry_name).symlink_to((model_copy / entry_name).rename(tmp_path / "outside"))
    with pytest.raises(AspectraError, match="outside the directory"):
        Embedder.load(model_copy)


def test_model_directory_may_be_a_link(rater, model, tmp_path):
    (tmp_path / "latest").symlink_to(model)
    assert Rater.load(tmp_path / "latest").rate(["Lovely staff"]).equals(rater.rate(["Lovely staff"]))


def test_vector_model_that_links_to_its_rater_is_rejected(model_copy):
    shutil.rmtree(model_copy / "vectors")
    (model_copy / "vectors").symlink_to(model_copy)
    with pytest.raises(AspectraError, match="not a vector model"):
        Rater.load(model_copy)


@pytest.mark.parametrize("file_name", FILE_NAMES)
def test_error_names_missing_file(model_copy, file_name):
    (model_copy / file_name).unlink()
    with pytest.raises(AspectraError, match=file_name):
        Rater.load(model_copy)


@pytest.mark.parametrize("file_name", FILE_NAMES)
def test_truncated_file_is_rejected(model_copy, tmp_path, file_name):
    (model_copy / file_name).write_bytes((model_copy / file_name).read_bytes()[:-10])
    with pytest.raises(AspectraError, match=f"damaged: {file_name}"):
        Rater.load(model_copy).save(tmp_path / "resaved")
    assert not (tmp_path / "resaved").exists()


@pytest.mark.parametrize("file_name", ["vocabulary.json", "arrays.safetensors", "model.onnx"])
def test_pickle_is_not_executed(model_copy, tmp_path, file_name):
    class CreatesMarkerFile:
        def __reduce__(self):
            return open, (str(tmp_path / "marker"), "w")

    replace_file(model_copy, file_name, pickle.dumps(CreatesMarkerFile()))
    with pytest.raises(AspectraError):
        Rater.load(model_copy)
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize("location", ["../outside", "{absolute_path}", "link", "outside"])
def test_graph_cannot_read_external_data(model_copy, tmp_path, monkeypatch, location):
    graph, data_path = onnx.load(model_copy / "model.onnx"), tmp_path / "outside"
    weight = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    data_path.write_bytes(weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, location.format(absolute_path=data_path))
    weight.ClearField("raw_data")
    replace_file(model_copy, "model.onnx", graph.SerializeToString())
    (model_copy / "link").symlink_to(data_path)
    monkeypatch.chdir(tmp_path)  # the location "outside" is now in the working directory
    with pytest.raises(AspectraError, match="cannot be loaded"):
        Rater.load(model_copy)


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("vocabulary.json", b"[]"),
        ("vocabulary.json", b'{"tokens": ["a", "a"], "counts": [1, 1]}'),
        ("vocabulary.json", b'{"tokens": [], "counts": []}'),
        ("arrays.safetensors", safetensors.numpy.save({"other": np.zeros(1)})),
    ],
    ids=["not an object", "duplicate token", "no tokens", "wrong array keys"],
)
@pytest.mark.parametrize("load", [Rater.load, load_model])
def test_inconsistent_files_are_rejected(model_copy, file_name, content, load):
    replace_file(model_copy, file_name, content)
    with pytest.raises(AspectraError, match="damaged"):
        load(model_copy)


@pytest.mark.parametrize(
    "update",
    [
        lambda manifest: manifest["rating"]["aspects"].pop(),
        lambda manifest: manifest["packing"].update(block=7),
        lambda manifest: manifest.update(main_text=300),
        lambda manifest: manifest.update(format="one"),
        lambda manifest: manifest.clear(),
    ],
    ids=["missing aspect", "wrong block size", "main_text out of range", "non-numeric format", "no fields"],
)
@pytest.mark.parametrize("load", [Rater.load, load_model])
def test_invalid_manifest_is_rejected(model_copy, update, load):
    update_manifest(model_copy, update)
    with pytest.raises(AspectraError, match="The model"):
        load(model_copy)


def test_save_rejects_path_through_a_file(rater, tmp_path):
    (tmp_path / "file").write_text("user data")
    for path in (tmp_path / "file", tmp_path / "file" / "model"):
        with pytest.raises(AspectraError, match="is a file"):
            rater.save(path)
    assert (tmp_path / "file").read_text() == "user data"
