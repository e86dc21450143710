import errno

import pytest

from aspectra.atomic_write import check_can_overwrite, check_output_is_not_input, write_atomically
from aspectra.errors import AspectraError


def test_file_appears_on_success_with_default_permissions(tmp_path):
    path, reference_path = tmp_path / "new" / "out.csv", tmp_path / "reference"
    with write_atomically(path) as temporary_file:
        temporary_file.write_text("complete")
        assert not path.exists()
    reference_path.touch()
    assert path.read_text() == "complete"
    assert path.stat().st_mode == reference_path.stat().st_mode


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), AspectraError)],
)
def test_failure_keeps_existing_file(tmp_path, error, expected_type):
    path = tmp_path / "out.csv"
    path.write_text("original")

    def write_and_fail():
        with write_atomically(path) as temporary_file:
            temporary_file.write_text("partial")
            raise error

    with pytest.raises(expected_type):
        write_and_fail()
    assert path.read_text() == "original"
    assert list(tmp_path.iterdir()) == [path]


def test_existing_permissions_are_kept(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(0o600)
    with write_atomically(path) as temporary_file:
        temporary_file.write_text("new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_directory_is_not_replaced_by_file(tmp_path):
    with pytest.raises(AspectraError, match="a directory"), write_atomically(tmp_path):
        pass


def test_input_is_detected_through_symlink(tmp_path):
    input_path, link_path = tmp_path / "in.csv", tmp_path / "link.csv"
    input_path.touch()
    link_path.symlink_to(input_path)
    check_output_is_not_input(tmp_path / "out.csv", input_path)
    with pytest.raises(AspectraError, match="would replace the input"):
        check_output_is_not_input(link_path, tmp_path / "absent.csv", input_path)


def test_overwriting_editable_output_requires_force(tmp_path):
    path = tmp_path / "aspects.toml"
    path.touch()
    check_can_overwrite(path, True)
    with pytest.raises(AspectraError, match="`force=True`") as raised:
        check_can_overwrite(path, False)
    assert raised.value.parameters == {"force": False}
