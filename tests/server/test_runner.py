import json
import shutil
import socket

import pytest

from aspectra import AspectraError, Rater


@pytest.fixture
def forbid_listening(monkeypatch):
    """Fail the test, instead of opening a socket, if the server starts to listen."""
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("The server started to listen."))


@pytest.mark.usefixtures("forbid_listening")
@pytest.mark.parametrize(
    ("options", "expected_message"),
    [(["--host", "0.0.0.0"], "needs a token"), (["--host", ""], "needs a token"), (["--token", ""], "not empty")],
)
def test_non_loopback_host_requires_nonempty_token(cli, model, monkeypatch, options, expected_message):
    monkeypatch.delenv("ASPECTRA_TOKEN", raising=False)
    result = cli("serve", model, *options)
    assert result.returncode == 2
    assert expected_message in result.stderr


def test_port_in_use_is_reported(cli, model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = cli("serve", model, "--port", listener.getsockname()[1])
    assert result.returncode == 2
    assert "Check --host and --port" in result.stderr


@pytest.mark.usefixtures("forbid_listening")
def test_inconsistent_model_is_rejected_as_by_load(cli, model, tmp_path):
    # The checksums still match, so only running the graph reveals that it has more aspects than the manifest.
    model_directory = shutil.copytree(model, tmp_path / "model")
    manifest = json.loads((model_directory / "model.json").read_text())
    manifest["rating"]["aspects"].pop()
    (model_directory / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(AspectraError) as load_error:
        Rater.load(model_directory)

    result = cli("serve", model_directory, "--port", 0)
    assert result.returncode == 2
    assert str(load_error.value) in result.stderr
