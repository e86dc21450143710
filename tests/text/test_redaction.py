import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectra.text.redaction import MASK_CHARACTER, mask_identifiers, mask_text

IDENTIFIERS = [
    *("ann.lee+hotel@mail.example.org", "JOSÉ_o'neil@exämple.de", "ann (at) example (dot) org", "ann＠example.jp"),
    *("07700900123", "07700 900123", "+44 (0)20 7946 0123", "0044 7700 900123", "(020) 7946 0123", "+447700900123"),
    *("(202) 555-0147", "202-555-0147", "202.555.0147", "1-800-555-0147", "1.800.555.0147", "555-0147", "2025550147"),
    *("202-555-1200", "800-555-1000", "200-555-1000", "202–555–0147", "+1 202 555 0147", "(+34) 612 345 678"),
    *("06 39 98 12 34", "06.39.98.12.34", "01.02.03.04.05", "+33 6 39 98 12 34", "+33.6.39.98.12.34", "612 345 678"),
    *("030/23125 123", "0171 / 3920012", "030 23125-12", "0475/12.11.10", "06-12345678", "20 12 34 56", "9123 4567"),
    *("+7 (495) 123-45-67", "8 (495) 123-45-67", "(11) 91234-5678", "98765 43210", "138-0013-8000", "13800138000"),
    *("０９０－１２３４－５６７８", "٠٥٠١٢٣٤٥٦٧", "06\u00a039\u00a098\u00a012\u00a034", "079 123 45 67"),
    *("4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111", "3782 822463 10005", "4111.1111.1111.1111"),
    *("GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "FR14 2004 1010 0505 0001 3M02 606", "12345678"),
    *("nl91 abna 0417 1643 00", "NO93 8601 1117 947", "ES91 2100 0418 4502 0005 1332", "20-00-00 55779911"),
]
NON_IDENTIFIERS = [
    *("$1,299.99", "1.299,99 €", "1 250 000", "Rp 125.450.500", "1250000 VND", "€1200-1450", "1000-1500", "¥12345678"),
    *(
        "1.500.000-2.000.000",
        "129.99 149.99 199.99",
        "12.500.000",
        "2000000",
        "1250500",
        "120 450 500 €",
        "19.99-149.99",
    ),
    *("2024-03-15", "15/03/2024", "03/15/24", "15.03.2024", "12.03.2024-15.03.2024", "12-15.03.2024", "20240315"),
    *("2024-03-15 10:30:00", "2024-03-15T10:30:00+01:00", "2024-03-12 - 2024-03-15", "2019-2023", "2019 2020 2021"),
    *("03/2023-05/2024", "15 03 2024", "10:30-11:45", "10.30-11.45", "0900-1730", "15.03.2024 10.30", "dinner@7.30pm"),
    *("1.2.3", "10.0.19045.3803", "120.0.6099.109", "version 2024.10.1234", "v12.34.5678", "3.14159265"),
    *("BA2490", "UA 1234", "LH1234/5678", "flights 1234 5678", "BA2490 15/03/2024", "BA12 from 2019 till 2020"),
    *("8/10 9/10 10/10 7/10", "1 2 3 4 5 6 7 8 9 10", "rooms 101 102 103", "@hotel", "room 1204 2024-03-15"),
    *("747 - 23/08/12", "7/30 - 8/7/2005", "7/22-29 2006", "16012016", "747/787/777", "4.5/10/4/9/18"),
]
CONTEXTS = ["{}", "Use {} and wait.", "Très bien 😀 ({}).", "请用{}谢谢", "On 2024-03-15 {}, twice", "At 10:30 {}."]


@pytest.mark.parametrize("identifier", IDENTIFIERS)
def test_identifier_is_masked_and_its_context_is_kept(identifier):
    cells = pl.Series([context.format(identifier) for context in CONTEXTS])
    expected = [context.format(MASK_CHARACTER * len(identifier)) for context in CONTEXTS]
    assert mask_identifiers(cells).to_list() == expected


@pytest.mark.parametrize("text", NON_IDENTIFIERS)
def test_prices_dates_times_versions_and_flight_numbers_are_kept(text):
    cells = pl.Series([context.format(text) for context in CONTEXTS])
    assert mask_identifiers(cells).to_list() == cells.to_list()


@pytest.mark.parametrize(
    "text",
    [
        "call 20240315",
        "Tel: 22 123 456",
        "tel07700900123",
        "$50 07700900123",
        "tried 555-0147 3 times",
        "07700900123 $50",
        "room 12 07700900123",
    ],
)
def test_phone_number_is_masked_beside_a_label_or_another_number(text):
    assert not re.search(r"\d{3}", mask_text(text))


def test_nulls_and_name_are_kept_and_input_is_not_modified():
    cells = pl.Series("review", [None, "a@example.org", ""])
    masked = mask_identifiers(cells)
    assert (masked.name, masked.to_list()) == ("review", [None, MASK_CHARACTER * 13, ""])
    assert cells[1] == "a@example.org"
    assert mask_identifiers(pl.Series([], dtype=pl.String)).is_empty()


def test_mask_character_is_not_a_word_character():
    assert not pl.Series([MASK_CHARACTER]).str.contains(r"\w")[0]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*IDENTIFIERS, *NON_IDENTIFIERS, *" -./é😀\n"])).map("".join))
def test_masking_preserves_offsets(text):
    masked = mask_identifiers(pl.Series([text]))[0]
    assert all(new in (old, MASK_CHARACTER) for old, new in zip(text, masked, strict=True))
    assert masked == mask_text(text)
