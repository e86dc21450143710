import shutil
import sqlite3
from contextlib import closing

import pytest

from aspectra import AspectraError
from aspectra.webapp.database import DATABASE_FILE, load_migrations, migrate_database, open_transaction
from aspectra.webapp.theme_edits import list_theme_edits

from .conftest import SAVED_DIRECTORY, create_client, upload_files


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(SAVED_DIRECTORY, tmp_path / "app")


def run_query(directory, query):
    with closing(sqlite3.connect(directory / DATABASE_FILE)) as connection:
        return connection.execute(query).fetchall()


def test_stored_version_1_directory_opens_with_all_its_state(directory):
    assert run_query(directory, "PRAGMA user_version") == [(1,)]
    client = create_client(directory)
    assert run_query(directory, "PRAGMA user_version") == [(len(load_migrations()),)]
    project = client.get("projects/1").json()
    assert (project["name"], project["job"]["status"], project["result"]["review_count"]) == ("hotel", "succeeded", 120)
    assert project["changes"] == ["corrections", "themes"]
    assert [aspect["name"] for aspect in project["aspects"]] == ["rooms", "service", "food", "price"]
    (correction,) = client.get("projects/1/corrections").json()
    assert correction["opinions"] == [{"aspect_id": project["aspects"][0]["id"], "polarity": "negative"}]
    with open_transaction(directory / DATABASE_FILE) as connection:
        (edit,) = list_theme_edits(connection, 1).values()
    assert (edit.action, edit.name) == ("rename", "Renamed theme")
    assert client.get("projects/1/picks").json()[0].keys() == {"text", "opinions"}
    assert client.post("projects/1/matches", json={"keywords": ["room"], "exclude": []}).json()["share"] > 0
    (upload_path,) = directory.rglob("upload.csv")
    assert upload_files(client, {"again.csv": upload_path.read_bytes()}, project)["files"][1]["skipped_count"] == 120


def test_migration_is_applied_once_and_failed_one_is_rolled_back(directory):
    migrations = [*load_migrations(), "UPDATE projects SET name = name || '!'; -- a comment"]
    migrate_database(directory / DATABASE_FILE, migrations)
    with pytest.raises(AspectraError, match="no such table: missing"):
        migrate_database(directory / DATABASE_FILE, [*migrations, "DELETE FROM projects; DROP TABLE missing;"])
    assert run_query(directory, "SELECT name, user_version FROM projects, pragma_user_version") == [
        ("hotel!", len(migrations))
    ]


def test_database_from_later_release_is_refused_unchanged(directory):
    run_query(directory, "PRAGMA user_version = 99")
    content = (directory / DATABASE_FILE).read_bytes()
    with pytest.raises(AspectraError, match="has version 99"):
        migrate_database(directory / DATABASE_FILE, load_migrations())
    assert (directory / DATABASE_FILE).read_bytes() == content


@pytest.mark.parametrize(("content", "expected_text"), [(b"x" * 200, "Cannot open"), (None, "but no app.sqlite")])
def test_command_refuses_damaged_or_missing_database(cli, directory, content, expected_text):
    (directory / DATABASE_FILE).unlink()
    if content:
        (directory / DATABASE_FILE).write_bytes(content)
    result = cli("app", directory, "--port", "0", "--no-browser")
    assert result.returncode == 2
    assert expected_text in result.stderr
