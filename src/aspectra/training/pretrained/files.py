"""Finding a pretrained model's files in a directory or the hub's cache, and downloading those that are missing."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from aspectra.errors import AspectraError, CancelledError, require_extra
from aspectra.progress import track_stage
from aspectra.training.pretrained.catalog import FILE_NAMES, HubModel

DIRECTORY_VARIABLE = "ASPECTRA_PRETRAINED_DIR"

_DTYPES = {"F16": "<f2", "F32": "<f4"}
_MEGABYTE = 1_000_000


@dataclass(frozen=True)
class ModelFiles:
    """A directory that holds each of FILE_NAMES. The methods raise AspectraError if a file is damaged."""

    directory: Path

    @cached_property
    def checksums(self) -> tuple[str, ...]:
        """The SHA-256 of each of FILE_NAMES."""
        return tuple(self._read(name, _compute_checksum) for name in FILE_NAMES)

    def read_json(self, name: str) -> dict[str, Any]:
        """Return the contents of the JSON file `name`."""
        return self._read(name, lambda path: json.loads(path.read_bytes()))

    def load_tokenizer(self) -> Tokenizer:
        """Return the tokenizer, without padding or truncation."""
        tokenizer = self._read("tokenizer.json", lambda path: Tokenizer.from_file(str(path)))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def map_weights(self) -> dict[str, np.ndarray]:
        """Return the floating-point tensors by name, memory-mapped."""
        return self._read("model.safetensors", _map_safetensors)

    def _read(self, name: str, read_file: Callable[[Path], Any]) -> Any:
        try:
            return read_file(self.directory / name)
        except MemoryError:
            raise
        except Exception as error:  # the tokenizers library raises Exception itself
            raise AspectraError(f"Cannot read {self.directory / name}: {error}. Download the model again.") from error


def find_model(model: HubModel, language: str) -> ModelFiles:
    """Return the files of `model` from the directory in DIRECTORY_VARIABLE if that is set, or else from the hub.

    Args:
        model: The model.
        language: The code of the language that needs it, for error messages.

    Raises:
        AspectraError: The files cannot be obtained.
    """
    try:
        if not (root := os.environ.get(DIRECTORY_VARIABLE)):
            return fetch_model(model)
        directory = Path(root).expanduser() / model.name
        for name in FILE_NAMES:
            if not (directory / name).is_file():
                raise AspectraError(f"{DIRECTORY_VARIABLE} is set, but {directory / name} does not exist.")
        return ModelFiles(directory)
    except AspectraError as error:
        raise error.with_context(
            "",
            f' On a machine with internet access, run "aspectra download --language {language} -o DIR", copy DIR here '
            f"and set {DIRECTORY_VARIABLE}=DIR. Or give `pretrained=False` to train without pretrained models, which "
            "finds opinions less accurately.",
            pretrained=True,
        ) from error


def fetch_model(model: HubModel) -> ModelFiles:
    """Return the verified files of `model` in the hub's cache. The network is used only if one is missing.

    Raises:
        AspectraError: The download fails, or a checksum differs.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with require_extra("train"):
        from huggingface_hub import try_to_load_from_cache

    # Some mirrors of the hub serve only the main branch. The checksums apply to either revision.
    revisions = (model.revision, "main")
    for revision in revisions:
        paths = [try_to_load_from_cache(model.name, name, revision=revision) for name in FILE_NAMES]
        if all(isinstance(path, str) for path in paths):
            files = ModelFiles(Path(str(paths[0])).parent)
            break
    else:
        files = ModelFiles(_download_model(model.name, revisions))
    for name, checksum, expected in zip(FILE_NAMES, files.checksums, model.checksums, strict=True):
        if checksum != expected:
            raise AspectraError(
                f"{files.directory / name} has the SHA-256 checksum {checksum}, but {expected} is expected. "
                f"Delete {files.directory.parent.parent} to download it again."
            )
    return files


def _download_model(model_name: str, revisions: tuple[str, str]) -> Path:
    from huggingface_hub.errors import HfHubHTTPError

    try:
        try:
            paths = [_download_file(model_name, name, revisions[0]) for name in FILE_NAMES]
        except HfHubHTTPError:
            paths = [_download_file(model_name, name, revisions[1]) for name in FILE_NAMES]
    except CancelledError:
        raise
    except Exception as error:  # the errors of the hub's HTTP and Xet clients share no narrower base class
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise AspectraError(f"Cannot download {model_name} from the Hugging Face hub: {reason}.") from error
    return paths[0].parent


def _download_file(model_name: str, file_name: str, revision: str) -> Path:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from tqdm import tqdm

    # Unlike the download, this request is not retried, so it fails within one timeout where there is no network.
    url = hf_hub_url(model_name, file_name, revision=revision)
    size = get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT).size or 0
    with track_stage(f"Downloading {model_name}/{file_name} (MB)", size // _MEGABYTE) as report_steps:

        class StageProgress(tqdm):
            """Forwards the client's byte counts to the stage, and draws nothing."""

            def __init__(self, *_: Any, **options: Any) -> None:
                super().__init__(total=options.get("total"), disable=True)

            def update(self, n: float | None = 1) -> None:
                reported_count = int(self.n // _MEGABYTE)
                self.n += n or 0
                report_steps(int(self.n // _MEGABYTE) - reported_count)

        return Path(hf_hub_download(model_name, file_name, revision=revision, tqdm_class=StageProgress))


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _map_safetensors(path: Path) -> dict[str, np.ndarray]:
    """The safetensors library copies whole tensors, but training reads few rows of embedding tables of up to 500 MB."""
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    data_start = 8 + int(content[:8].view("<u8")[0])
    header, data = json.loads(content[8:data_start].tobytes()), content[data_start:]
    return {
        name: data[slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in header.items()
        if entry.get("dtype") in _DTYPES
    }
