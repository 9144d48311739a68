"""Text in a code page is read as it was written, or the user is asked."""

import pytest

from driftgate.errors import InputError

WORDS = {
    "cp1252": ["São Paulo", "Größe", "très élevé"],
    "cp1250": ["złośliwy", "Wrocław", "Gdańsk"],
    "cp932": ["株式会社", "マルウェア"],
    "cp1251": ["вредонос"],
    "gbk": ["恶意软件", "正常"],
}


@pytest.mark.parametrize("plain_rows", [0, 5000])
@pytest.mark.parametrize("encoding", WORDS)
def test_a_code_page_is_recognised_from_a_few_words(read, encoding, plain_rows):
    vendors = ["Acme"] * plain_rows + WORDS[encoding]
    text = "id,x,vendor\n" + "".join(f"{n:x},{n},{vendor}\n" for n, vendor in enumerate(vendors))
    assert read(text.encode(encoding)).metadata == {"vendor": vendors}


def test_an_ambiguous_file_is_refused_with_both_readings(read):
    content = "x,note\n1,Città\n2,però\n3,è\n".encode("cp1252")
    with pytest.raises(InputError, match=r"'Città' in cp1252 and 'Citt.' in cp1251.*--encoding"):
        read(content)
    assert read(content, encoding="cp1252").metadata == {"note": ["Città", "però", "è"]}


def test_a_sample_that_ends_inside_a_character_is_still_utf8(read):
    notes = ["語" * 1000] * 400
    for shift in ("", "0"):
        assert read(f"x{shift},note\n" + "".join(f"1,{note}\n" for note in notes)).metadata == {"note": notes}


def test_a_chosen_encoding_does_not_garble_a_later_unicode_file(read):
    text = "id,label,x\na,вредонос,1\n"
    for encoding in ("cp1251", "utf-8", "utf-16"):
        assert read(text.encode(encoding), encoding="cp1251").labels == ["вредонос"]
    with pytest.raises(InputError, match="no encoding 'klingon'"):
        read("x\n1\n", encoding="klingon")


def test_an_encoding_that_shows_late_is_refused_and_can_be_named(read):
    content = ("x,note\n" + f"1,{'plain ' * 20}\n" * 10_000 + "2,café\n").encode("cp1252")
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding="cp1252").metadata["note"][-1] == "café"
