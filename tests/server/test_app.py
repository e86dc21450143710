import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from aspectra.data.synthetic import ASPECTS


def fetch_results(server, path="rate", **body):
    return server.client.post(path, json=body).raise_for_status().json()["results"]


def assert_results_equal(results, rated_table):
    """Assert that `results` are the columns that `Rater.rate` added to `rated_table`."""
    expected = rated_table.select(pl.col("^.*_(pred|expected|confidence|mentioned|evidence)$"))
    assert list(results[0]) == expected.columns
    assert_frame_equal(pl.DataFrame(results, expected.schema), expected, abs_tol=1e-5)


@pytest.mark.parametrize("evidence", [False, True])
def test_results_for_texts_match_python_api(server, rater, evidence):
    texts = ["Lovely staff, tiny room.", "", None, "😀 The breakfast\nwas\u2028stale."]
    assert_results_equal(fetch_results(server, reviews=texts, evidence=evidence), rater.rate(texts, evidence=evidence))


@pytest.mark.parametrize("overall", [False, True])
@pytest.mark.parametrize("review_count", [3, 400])
def test_results_for_records_match_python_api(server, rater, unseen, overall, review_count):
    reviews = unseen.drop("date").head(review_count)
    assert_results_equal(
        fetch_results(server, reviews=reviews.to_dicts(), overall=overall), rater.rate(reviews, overall=overall)
    )


def test_text_field_overrides_model_columns(server, rater):
    results = fetch_results(server, reviews=[{"post": {"body": "Rude staff."}}], text=["body"])
    assert_results_equal(results, rater.rate(["Rude staff."]))


def test_empty_request_returns_empty_results(server):
    assert fetch_results(server, reviews=[]) == fetch_results(server, "embed", reviews=[]) == []


def test_concurrent_requests_are_isolated(server, rater, unseen):
    reviews = unseen.select("title", "review", "stars").head(60)
    bodies = [
        {"reviews": [record | ({"stars": 99} if index % 10 == 0 else {})]}
        for index, record in enumerate(reviews.to_dicts())
    ]
    with ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(lambda body: server.client.post("rate", json=body), bodies))
    assert [response.status_code for response in responses] == ([422] + [200] * 9) * 6
    results = [response.json()["results"][0] for response in responses if response.is_success]
    assert_results_equal(results, rater.rate(reviews.filter(pl.int_range(60) % 10 > 0)))


@pytest.mark.parametrize(
    ("body", "expected_detail"),
    [
        (b"", "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (b"[" * 20_000, "not valid JSON"),
        (["Rude staff."], "The body"),
        ({}, "'reviews': Field required"),
        ({"reviews": "Rude staff."}, "valid list"),
        ({"reviews": ["a", 3]}, "'reviews.1'"),
        ({"reviews": ["a"], "evidnce": True}, "'evidnce'"),
        ({"reviews": ["a"], "\ud83d": True}, "Send {"),
        ({"reviews": ["a"], "evidence": "yes"}, "valid boolean"),
        ({"reviews": ["a", {"review": "b"}]}, "only texts, or only dicts"),
        ({"reviews": [{}]}, "no fields"),
        ({"reviews": [{"body": "a"}]}, "no column 'title'"),
        ({"reviews": [{"title": "a", "review": "b", "stars": 7}]}, "not on the scale"),
        ({"reviews": [""] * 10_001}, "at most 10000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_body_returns_422_with_detail(server, body, expected_detail):
    response = server.client.post("rate", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == 422
    assert expected_detail in response.json()["detail"]


def test_lone_surrogate_is_replaced(server, rater):
    response = server.client.post("rate", content=json.dumps({"reviews": ["Tiny room \ud83d"], "evidence": True}))
    assert_results_equal(response.json()["results"], rater.rate(["Tiny room \ufffd"], evidence=True))


def test_rater_and_vector_model_both_serve_embeddings(server, vector_server, rater):
    texts = ["Lovely staff.", "zzzz"]
    expected = pytest.approx(rater.embedder.embed(texts)["vector"][0].to_list(), abs=1e-5)
    for embedding_server in (server, vector_server):
        assert fetch_results(embedding_server, "embed", reviews=texts) == [{"vector": expected}, {"vector": None}]
    assert vector_server.client.post("rate", json={"reviews": texts}).status_code == 404
    assert "POST /embed" in vector_server.client.get("").text


def test_metadata_routes_describe_server(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert server.client.get("health").json() == {"status": "ok"}
    manifest = server.client.get("model").json()
    assert manifest["text"] == ["title", "review"]
    assert [aspect["name"] for aspect in manifest["rating"]["aspects"]] == list(ASPECTS)
    paths = server.client.get("openapi.json").json()["paths"]
    assert set(paths) == {"/rate", "/embed", "/health", "/model", "/files/columns", "/files/rate", "/files/report"}
    body = paths["/rate"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert set(body["properties"]) == {"reviews", "text", "evidence", "overall"}
    assert server.client.get("docs").status_code == 404  # FastAPI's page would load from a CDN


def test_text_roles_are_returned_and_independent_of_concurrent_requests(server):
    short_text, long_text = "Bad", "The room was tiny, and the staff were rude."

    def get_roles(record):
        return server.client.post("rate", json={"reviews": [record] * 6, "text": ["a", "b"]}).json()["text"]

    records = [{"a": short_text, "b": long_text}, {"a": long_text, "b": short_text}] * 8
    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(get_roles, records)) == [["title=a", "review=b"], ["title=b", "review=a"]] * 8
