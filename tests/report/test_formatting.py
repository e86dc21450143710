import pytest

from aspectra.report.formatting import format_name, format_percent, format_quote


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ValueForMoney", "Value for money"),
        ("Food&Beverages", "Food & beverages"),
        ("TypeOfTraveller", "Type of traveller"),
        ("app_version", "App version"),
        ("UPIPayments", "UPI payments"),
        ("éclairage", "Éclairage"),
        ("check-in", "Check-in"),
        *[(name, name) for name in ("WiFi", "iPhone", "R&D", "Google Pay", "服务", "")],
    ],
)
def test_format_name(name, expected):
    assert format_name(name) == expected


@pytest.mark.parametrize(
    ("share", "expected"),
    [(None, "–"), (0, "0%"), (0.0001, "<0.1%"), (0.0234, "2.3%"), (0.0999, "10%"), (0.999, ">99%"), (1, "100%")],
)
def test_format_percent(share, expected):
    assert format_percent(share) == expected


def test_format_quote_decodes_markup_and_keeps_other_text():
    assert format_quote("It&#39;s<br />£5 &amp;amp; a <b and c> x&y") == "It's £5 & a <b and c> x&y"
