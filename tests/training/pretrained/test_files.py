"""Obtaining the models, from a directory and from a local server that imitates the hub."""

import hashlib
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

import aspectra
from aspectra.training.pretrained import catalog
from aspectra.training.pretrained.files import ModelFiles

REMEDIES = r"aspectra download --language en -o DIR.*ASPECTRA_PRETRAINED_DIR=DIR.*`pretrained=False`"


class HubHandler(BaseHTTPRequestHandler):
    """Serves the main branch only, as some mirrors do."""

    def do_HEAD(self):
        self.server.request_count += 1
        name, is_main, file_name = self.path[1:].partition("/resolve/main/")
        content = (self.server.directory / name / file_name).read_bytes() if is_main else b""
        self.send_response(200 if is_main else 404)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(pretrained_directory, tmp_path, monkeypatch):
    """A server of the English stand-ins, whose checksums replace the pinned ones."""
    server = HTTPServer(("127.0.0.1", 0), HubHandler)
    server.directory, server.request_count = shutil.copytree(pretrained_directory, tmp_path / "hub"), 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("ASPECTRA_PRETRAINED_DIR")
    models = [
        replace(model, checksums=ModelFiles(server.directory / model.name).checksums)
        for model in catalog.ENGLISH.models
    ]
    monkeypatch.setattr(catalog, "ENGLISH", catalog.ModelSet("english", frozenset({"en"}), *models))
    yield server
    server.shutdown()
    server.server_close()


def test_no_request_is_made_after_download(hub, load_models):
    assert tuple(aspectra.download("EN-gb")) == load_models().model_names
    hub.request_count = 0
    assert load_models().embed_words(["bed"]).any()
    assert hub.request_count == 0


def test_download_command_fills_directory(hub, cli, load_models, tmp_path, monkeypatch):
    result = cli("download", "-o", tmp_path / "models")
    assert result.returncode == 0
    assert f"ASPECTRA_PRETRAINED_DIR={tmp_path / 'models'}" in result.stdout
    shutil.rmtree(tmp_path / "hub-cache")
    monkeypatch.setenv("ASPECTRA_PRETRAINED_DIR", str(tmp_path / "models"))
    assert load_models().embed_texts(["Good"], "Embedding").any()


def test_download_rejects_unknown_language(cli):
    result = cli("download", "--language", "english")
    assert result.returncode == 2
    assert "--language" in result.stderr


def test_download_can_be_cancelled(hub):
    callback = aspectra.ProgressCallback()
    callback.is_cancelled = lambda: hub.request_count > 3
    with pytest.raises(aspectra.CancelledError):
        aspectra.download(callback=callback)


def test_changed_file_is_rejected(hub, load_models):
    (hub.directory / catalog.ENGLISH.static.name / "config.json").write_text("{}")
    with pytest.raises(aspectra.AspectraError, match=rf"config.json has the SHA-256 checksum .*{REMEDIES}"):
        load_models()


def test_unresponsive_hub_names_the_remedies(hub, load_models, monkeypatch):
    hub.shutdown()
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.2)
    with pytest.raises(aspectra.AspectraError, match=rf"Cannot download .*{REMEDIES}"):
        load_models()


def test_incomplete_directory_names_the_remedies(load_models, tmp_path, monkeypatch):
    monkeypatch.setenv("ASPECTRA_PRETRAINED_DIR", str(tmp_path))
    with pytest.raises(aspectra.AspectraError, match=rf"config.json does not exist.*{REMEDIES}"):
        load_models()


def test_truncated_weights_are_named(load_models, pretrained_directory, tmp_path, monkeypatch):
    directory = shutil.copytree(pretrained_directory, tmp_path / "models")
    path = directory / catalog.ENGLISH.sentence.name / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    monkeypatch.setenv("ASPECTRA_PRETRAINED_DIR", str(directory))
    with pytest.raises(aspectra.AspectraError, match=r"Cannot read .*model.safetensors"):
        load_models().embed_texts(["Good"], "Embedding")
