import pytest

from aspectra.analysis.themes import ThemeSample
from aspectra.llm.naming import request_theme_names
from aspectra.workflows.propose import Proposal, name_proposals
from aspectra.workflows.theme_names import create_theme_namer


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("  Refund never\narrives.", "Refund never arrives"),
        ('"Device" error in 10.2', '"Device" error in 10.2'),
        ("पैसा वापस नहीं", "पैसा वापस नहीं"),
        ("", None),
        ("123", None),
        ("word " * 15, None),
        ("<b>Cold soup</b>", None),
        ("-cmd", None),
        ("Visit deals.example now", None),
        ("Call 020 7946 0958", None),
        ("Cold \u202esoup", None),
    ],
)
def test_only_short_plain_names_are_used(server, create_session, answer, expected):
    server.answer_item = lambda item: answer
    assert request_theme_names(create_session(), [("negative", ["Cold soup."])]) == [expected]


def test_proposals_get_distinct_unreserved_names(server, create_session):
    answers = {"a": "meals", "b": "Meals", "c": "overall", "d": "a", "e": "room_size"}
    server.answer_item = lambda item: answers[item["keywords"][0]]
    proposals = [Proposal(name, (name,), 0.1, ("Mail ann@example.com",)) for name in answers]
    names = [proposal.name for proposal in name_proposals(create_session(), proposals)]
    assert names == ["meals", "b", "c", "d", "room size"]
    assert "ann@" not in repr(server.requests)


def test_largest_themes_are_sent_first_and_names_return_in_order(server, create_session):
    server.answer_item = lambda item: item["examples"][0].upper()
    themes = [ThemeSample(text, "negative", count, (text,)) for text, count in (("small", 5), ("large", 50))]
    assert create_theme_namer(create_session())(themes) == ["SMALL", "LARGE"]
    assert server.requests[0].items[0]["examples"] == ["large"]


def test_unusable_replies_keep_default_names(server, create_session, caplog):
    assert request_theme_names(create_session(), [("negative", ["Cold soup."])]) == [None]
    assert "1 invalid" in caplog.text
