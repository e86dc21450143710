"""Requests to a real server, which run only if two variables name it. Any model passes: accuracy is not tested."""

import os

import pytest

from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.llm.naming import request_aspect_names
from aspectra.llm.opinions import check_endpoint, label_sentences
from aspectra.llm.session import LlmSession
from aspectra.schema.aspects import Aspect

URL, MODEL = os.environ.get("ASPECTRA_TEST_LLM_URL"), os.environ.get("ASPECTRA_TEST_LLM_MODEL")

pytestmark = pytest.mark.skipif(not (URL and MODEL), reason="ASPECTRA_TEST_LLM_URL and _MODEL name no server")


def test_server_follows_schema_within_budget_and_replies_are_cached():
    reviews = sample_reviews(40)["review"]
    sentences = reviews.str.split(". ").list.first().unique(maintain_order=True).head(10).to_list()
    aspects = [Aspect(name=name, column=None) for name in ASPECTS[:2]]
    session = LlmSession.from_parameters(URL, MODEL, 20_000)
    check_endpoint(session)
    labels = label_sentences(session, aspects, sentences)
    assert labels.texts == sentences
    assert 0 < (used_tokens := session.used_tokens) <= 20_000
    assert (label_sentences(session, aspects, sentences).mask == labels.mask).all()
    assert session.used_tokens == used_tokens


def test_server_follows_schema_of_names(caplog):
    group = (["staff", "porter", "manager"], ["The porter was rude.", "Lovely staff."])
    caplog.set_level("INFO", "aspectra")
    request_aspect_names(LlmSession.from_parameters(URL, MODEL, None), [group])
    assert "1 request(s) used" in caplog.text
    assert "no usable reply" not in caplog.text
