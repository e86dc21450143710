import gzip
import io

import polars as pl
import pytest
from xlsxwriter import Workbook

from aspectra.data.synthetic import ASPECTS
from aspectra.webapp.corrections import build_label_records
from aspectra.webapp.records import AspectDraft

from .conftest import put_columns, upload_files


@pytest.fixture
def project(client, unseen):
    """A project with confirmed columns."""
    return put_columns(client, upload_files(client, {"hotel.csv": unseen.head(60).write_csv()})).json()


def get_detail(response, expected_status=422):
    assert response.status_code == expected_status
    assert "`" not in response.json()["detail"]
    return response.json()["detail"]


def test_roles_are_detected_and_rating_columns_become_aspects(project):
    columns = project["columns"]
    assert (columns["text"], columns["overall"], columns["date"]) == (["title", "review"], "stars", "date")
    assert columns["id"] == "id"
    assert [aspect["column"] for aspect in project["aspects"]] == list(ASPECTS)


def test_id_of_another_subject_is_not_used_for_matching(client, unseen):
    content = unseen.head(60).rename({"id": "user_id"}).write_csv()
    assert upload_files(client, {"hotel.csv": content})["columns"]["id"] is None


def test_overlap_is_counted_again_when_file_is_removed(client, project, unseen):
    project = upload_files(client, {"next.csv": unseen[40:100].write_csv()}, project)
    assert (project["files"][1]["skipped_count"], project["summary"]["row_count"]) == (20, 100)
    project = client.delete(f"projects/1/files/{project['files'][0]['id']}").json()
    assert (project["files"][0]["skipped_count"], project["summary"]["row_count"]) == (0, 60)


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        (b"", "is empty"),
        (b"title,review\n", "no rows"),
        (b"PK\x03\x04broken", "cannot be read"),
        (b"<html><body>", "is an HTML or XML file"),
        (b"product,price\nsoap,3\n", "lacks the review text"),
        (gzip.compress(b"title,review\n" + (b"a," + b"b " * 500 + b"\n") * 30_000, 1), "decompresses to more than"),
    ],
    ids=["empty", "header", "zip", "html", "other", "gzip"],
)
def test_wrong_file_blocks_jobs_until_it_is_replaced(client, project, unseen, tmp_path, content, expected_text):
    project = upload_files(client, {"../next.csv": content}, project)
    file = project["files"][1]
    assert expected_text in (file["error"] or file["merge_messages"][0]["text"])
    assert str(tmp_path) not in str(project)
    assert project["summary"]["row_count"] == 60
    assert get_detail(client.post("projects/1/job", json={"kind": "analyse"})).startswith("next.csv cannot be used")
    project = upload_files(client, {"next.csv": unseen[60:70].write_csv()}, project)
    assert [file["row_count"] for file in project["files"]] == [60, 10]
    assert client.post("projects/1/job", json={"kind": "analyse"}).json()["job"]["status"] == "queued"


def test_oversized_upload_creates_no_project(client):
    assert "limit of 2 MB" in get_detail(client.post("projects", files={"files": ("a.csv", b"a" * 2_000_001)}), 413)
    assert client.get("projects").json() == []


def test_sheet_is_chosen_from_list(client, unseen):
    with Workbook(content := io.BytesIO()) as workbook:
        for sheet, row_count in (("north", 20), ("south", 30)):
            unseen.head(row_count).write_excel(workbook, sheet)
    (file,) = upload_files(client, {"hotels.xlsx": content.getvalue()})["files"]
    assert (file["sheets"], file["error"].endswith("Choose one with “Sheet”.")) == (["north", "south"], True)
    (file,) = client.put(f"projects/1/files/{file['id']}", json={"sheet": "south"}).json()["files"]
    assert (file["sheet"], file["row_count"], file["error"]) == ("south", 30, None)


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"text": []}, "Add a column under “Review text”"),
        ({"overall": "rooms"}, "'rooms' is chosen for both “Overall stars” and “Aspect ratings”"),
        ({"overall": "trip"}, "hotel.csv, row 2, column 'trip'"),
        ({"by": ["review"]}, "Give “Compare segments by” another column"),
        ({"missing": ["none"]}, "Value for “not rated”"),
    ],
)
def test_invalid_columns_are_refused_in_terms_of_controls(client, project, changes, expected_text):
    assert expected_text in get_detail(put_columns(client, project, **changes))
    assert client.get("projects/1").json() == project


def test_cell_error_names_row_of_uploaded_file(client, project, unseen):
    bad_rows = unseen[55:65].with_columns(stars=pl.Series(["3"] * 9 + ["soon"]))
    project = upload_files(client, {"next.csv": bad_rows.write_csv()}, project)
    assert get_detail(put_columns(client, project)).startswith("next.csv, row 11, column 'stars': 'soon'")


def test_aspects_and_rating_columns_stay_in_step(client, project):
    rooms, service, food, _ = project["aspects"]
    aspects = [rooms | {"keywords": ["bed"]}, service, food]
    project = client.put("projects/1/aspects", json={"aspects": aspects, "revision": project["revision"]}).json()
    assert project["columns"]["aspects"] == ["rooms", "service", "food"]
    project = put_columns(client, project, aspects=["food"]).json()
    assert project["aspects"] == [aspects[0] | {"column": None}, food]
    assert put_columns(client, project, aspects=["rooms", "food"]).json()["aspects"] == [aspects[0], food]


def test_job_is_refused_for_duplicate_names_invalid_options_or_active_job(client, project):
    options = {"where": {"trip": ["Safari"]}}
    assert "'Safari'" in get_detail(client.post("projects/1/job", json={"kind": "analyse", "options": options}))
    aspects = [aspect | {"name": "Rooms"} for aspect in project["aspects"]]
    client.put("projects/1/aspects", json={"aspects": aspects, "revision": project["revision"]}).raise_for_status()
    assert "used twice" in get_detail(client.post("projects/1/job", json={"kind": "analyse"}))
    client.post("projects/1/job", json={"kind": "propose"}).raise_for_status()
    assert "in progress" in get_detail(client.post("projects/1/job", json={"kind": "propose"}), 409)
    assert client.delete("projects/1/job").json()["job"]["status"] == "cancelled"


def test_undo_restores_earlier_correction_of_sentence(client, project):
    for polarity in ("negative", "positive"):
        sentence = {"text": "Tiny room.", "opinions": [{"aspect_id": "a", "polarity": polarity}]}
        (correction,) = client.post("projects/1/corrections", json=sentence).json()
        assert correction["opinions"] == sentence["opinions"]
    (correction,) = client.delete(f"projects/1/corrections/{correction['id']}").json()
    assert correction["opinions"][0]["polarity"] == "negative"


def test_labels_follow_renamed_and_merged_aspects_and_omit_deleted_ones():
    opinions = [{"aspect_id": aspect_id, "polarity": "negative"} for aspect_id in ("a", "b", "deleted")]
    aspects = [AspectDraft(id="a", name="Renamed", merged_ids=("b",))]
    assert build_label_records([{"text": "Bad.", "opinions": opinions}], aspects) == [
        {"text": "Bad.", "opinions": [{"aspect": "Renamed", "polarity": "negative"}]}
    ]


def test_deleted_project_leaves_no_text_and_others_intact(client, project, tmp_path):
    marker = "zanzibar" * 20
    upload_files(client, {"private.csv": "review\n" + f"The {marker} was bad.\n" * 20})
    client.post("projects/2/corrections", json={"text": marker, "opinions": []}).raise_for_status()
    assert b"zanzibar" in (tmp_path / "app.sqlite").read_bytes()
    client.delete("projects/2").raise_for_status()
    assert not (tmp_path / "projects" / "2").exists()
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"zanzibar" in path.read_bytes()] == []
    assert "does not exist" in get_detail(client.get("projects/2"), 404)
    assert client.get("projects/1").json() == project
