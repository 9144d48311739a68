"""Text in a code page is read as it was written, or the user is asked."""

import pytest

from driftgate.errors import InputError

WORDS = {
    "cp1250": ["złośliwy", "Wrocław", "Gdańsk"],
    "cp932": ["株式会社", "マルウェア"],
    "cp1251": ["вредонос"],
    "gb18030": ["恶意软件", "正常"],
}


def table(vendors):
    return "id,x,vendor\n" + "".join(f"{n:x},{n},{vendor}\n" for n, vendor in enumerate(vendors))


@pytest.mark.parametrize("plain_rows", [0, 5000])
@pytest.mark.parametrize(
    "words", [["São Paulo", "Größe", "très élevé"], ["Città", "però", "è"], ["café"], ["Müller"], ["“€5”"]]
)
def test_windows_1252_needs_no_flag(read, words, plain_rows):
    vendors = ["Acme"] * plain_rows + words
    assert read(table(vendors).encode("cp1252")).metadata == {"vendor": vendors}


@pytest.mark.parametrize("encoding", WORDS)
def test_another_code_page_is_named_and_asked_for(read, encoding):
    vendors = ["Acme"] * 5000 + WORDS[encoding]
    content = table(vendors).encode(encoding)
    with pytest.raises(InputError, match=f"may be {encoding}.*{WORDS[encoding][0]}.*--encoding"):
        read(content)
    assert read(content, encoding=encoding).metadata == {"vendor": vendors}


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
