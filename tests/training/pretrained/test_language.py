import polars as pl
import pytest

from aspectra.training.pretrained.language import detect_languages, report_unsupported_languages

ENGLISH = "The room was clean and the staff were very helpful."
SPANISH = "La habitación estaba limpia y el personal fue muy amable."


def detect(texts):
    return detect_languages(pl.DataFrame({"title": None, "text": pl.Series(texts, dtype=pl.String)}))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["good", "nice app", "ok", "super"] * 50 + [ENGLISH], "en"),
        (["good"] * 10, "en"),
        (["muy bueno", "malo", "excelente comida", "me gusta", "no funciona"], "es"),
        ([SPANISH, SPANISH.upper(), "👍", None], "es"),
        (["菜很好吃，服务也不错。"], "zh"),
        ([None, "123"], "en"),
        ([], "en"),
    ],
)
def test_single_language(texts, expected):
    detected = detect(texts)
    assert (detected.main, detected.shares) == (expected, {expected: 1})


def test_sample_is_deterministic_and_spans_the_table():
    texts = [SPANISH] * 1500 + [ENGLISH] * 3500
    detected = detect(texts)
    assert detected == detect(texts)
    assert detected.shares == pytest.approx({"en": 0.7, "es": 0.3}, abs=0.05)


def test_unsupported_share_is_reported(caplog):
    detected = detect([ENGLISH] * 3 + [SPANISH])
    assert report_unsupported_languages(detected, {"en", "es"}) == 0
    assert not caplog.text
    assert report_unsupported_languages(detected, {"en"}) == 0.25
    assert "es 25.0%" in caplog.text
