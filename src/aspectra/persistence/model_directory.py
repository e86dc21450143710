"""Loading and saving model directories."""

import json
from itertools import filterfalse
from pathlib import Path

from aspectra.atomic_write import (
    check_output_directory,
    check_output_is_not_input,
    is_system_file,
    write_directory_atomically,
)
from aspectra.errors import AspectraError
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts, create_damage_error, get_file_names
from aspectra.schema.manifest import FORMAT_VERSION, Manifest

# Every path that a model directory may contain, relative to it.
_MODEL_ENTRIES = frozenset(
    {
        keys.MANIFEST_FILE,
        *keys.COMMON_FILES,
        *keys.ENCODER_FILES,
        keys.VECTORS_DIRECTORY,
        *(f"{keys.VECTORS_DIRECTORY}/{file_name}" for file_name in (keys.MANIFEST_FILE, *keys.COMMON_FILES)),
    }
)


def load_artifacts(path: str | Path) -> ModelArtifacts:
    """Read a model directory into memory.

    Args:
        path: The model directory.

    Returns:
        Artifacts that are unaffected by later changes to the directory.

    Raises:
        AspectraError: `path` is not a model, its format is newer than `FORMAT_VERSION`, or one of its files is missing,
            unreadable or a link to a file outside it.
    """
    directory, model_name = Path(path).absolute(), str(path)
    if not (directory / keys.MANIFEST_FILE).is_file():
        reason = f"it has no {keys.MANIFEST_FILE}" if directory.is_dir() else "there is no such directory"
        raise AspectraError(f"{path} is not a model: {reason}. Give the directory of a trained model.")
    manifest = _read_manifest(directory, model_name)
    files = {file_name: _read_file(directory, file_name, model_name) for file_name in get_file_names(manifest)}
    vectors = _load_vectors(directory, model_name) if manifest.rating else None
    return ModelArtifacts(manifest, files, vectors, model_name, directory)


def save_artifacts(artifacts: ModelArtifacts, path: str | Path) -> None:
    """Write a model directory atomically.

    Args:
        artifacts: The model.
        path: A new or empty directory, or one that contains only a model, which is replaced.

    Raises:
        AspectraError: `path` contains other files or cannot be written, or a file does not match its checksum.
    """
    check_model_destination(path)
    with write_directory_atomically(path) as staging_directory:
        _write_files(artifacts, staging_directory)


def check_model_destination(path: str | Path) -> None:
    """Raise AspectraError unless `path` is a new or empty directory, or one that contains only a model."""
    check_output_directory(path)
    directory = Path(path)
    for entry in filterfalse(is_system_file, directory.rglob("*")):
        entry_name = entry.relative_to(directory).as_posix()
        if entry_name not in _MODEL_ENTRIES or not _has_aspectra_manifest(directory):
            raise AspectraError(
                f"{directory} contains {entry_name}, which is not part of an Aspectra model, so it is not replaced. "
                "Choose another directory."
            )


def check_not_model_file(artifacts: ModelArtifacts, output: str | Path) -> None:
    """Raise AspectraError if `output` is one of the files that `artifacts` was loaded from."""
    if artifacts.directory is not None:
        file_names = _MODEL_ENTRIES - {keys.VECTORS_DIRECTORY}
        check_output_is_not_input(output, *(artifacts.directory / file_name for file_name in file_names))


def _load_vectors(rater_directory: Path, model_name: str) -> ModelArtifacts:
    manifest_name = f"{keys.VECTORS_DIRECTORY}/{keys.MANIFEST_FILE}"
    _check_file(rater_directory, manifest_name, model_name)
    directory = rater_directory / keys.VECTORS_DIRECTORY
    if _read_manifest(directory, str(directory)).rating:  # also ends the recursion through a link to the rater itself
        raise create_damage_error(model_name, f"{manifest_name} describes a rater, not a vector model")
    return load_artifacts(directory)


def _read_manifest(directory: Path, model_name: str) -> Manifest:
    content = _read_file(directory, keys.MANIFEST_FILE, model_name)
    try:
        fields = json.loads(content)
        if fields[keys.FORMAT_FIELD] > FORMAT_VERSION:
            raise AspectraError(
                f"The model {model_name} has format {fields[keys.FORMAT_FIELD]}, and this Aspectra reads formats up "
                f"to {FORMAT_VERSION}. Upgrade Aspectra."
            )
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise create_damage_error(model_name, f"{keys.MANIFEST_FILE} cannot be read") from error


def _read_file(directory: Path, file_name: str, model_name: str) -> bytes:
    """Copy the file into memory. A memory map would follow later writes, and Windows cannot replace a mapped file."""
    _check_file(directory, file_name, model_name)
    path = directory / file_name
    try:
        return path.read_bytes()
    except OSError as error:
        raise AspectraError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _check_file(directory: Path, file_name: str, model_name: str) -> None:
    path = directory / file_name
    if not path.is_file():
        raise create_damage_error(model_name, f"{file_name} is missing")
    if not path.resolve().is_relative_to(directory.resolve()):
        raise create_damage_error(model_name, f"{file_name} is a link to a file outside the directory")


def _write_files(artifacts: ModelArtifacts, directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    for file_name in artifacts.files:
        (directory / file_name).write_bytes(artifacts.get_file(file_name))
    if artifacts.vectors:
        _write_files(artifacts.vectors, directory / keys.VECTORS_DIRECTORY)
    # Written last, so that an incomplete staging directory is never mistaken for a model.
    (directory / keys.MANIFEST_FILE).write_text(artifacts.manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _has_aspectra_manifest(directory: Path) -> bool:
    """Search the bytes instead of parsing them, so that a model with a damaged manifest can still be replaced."""
    path = directory / keys.MANIFEST_FILE
    return path.is_file() and f'"{keys.SIGNATURE_FIELD}"'.encode() in path.read_bytes()
