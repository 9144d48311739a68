"""Text in a code page is read as Windows-1252, which is said, unless the user names another."""

import pytest

from driftgate.errors import InputError
from driftgate.tables import decoding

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
    found = read(table(vendors).encode("cp1252"))
    assert found.metadata == {"vendor": vendors}
    assert found.layout.assumed_word == words[0].split()[0]


@pytest.mark.parametrize("encoding", WORDS)
def test_another_code_page_is_read_when_it_is_named(read, encoding):
    vendors = ["Acme"] * 5000 + WORDS[encoding]
    found = read(table(vendors).encode(encoding), encoding=encoding)
    assert (found.metadata, found.layout.assumed_word) == ({"vendor": vendors}, None)


def test_the_summary_shows_a_word_only_where_a_code_page_was_assumed(stream, cli, save):
    text = table(["Acme", "Wrocław"])
    for flags in ([], ["--dry-run"]):
        said = " ".join(cli("ingest", save(text.encode("cp1250")), *flags).out.split())
        assert "read as Windows-1252, as in 'Wroc³aw'" in said and "--encoding" in said
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32-le"):
        ran = cli("ingest", save(text.encode(encoding)))
        assert ran.code == 0 and "1252" not in ran.out


def test_a_window_that_ends_inside_a_character_is_still_utf8(read, monkeypatch):
    monkeypatch.setattr(decoding, "EXAMINED_BYTES", 1000)
    notes = ["語" * 100] * 10
    for shift in ("", "0", "00"):
        assert read(f"x{shift},note\n" + "".join(f"1,{note}\n" for note in notes)).metadata == {"note": notes}


def test_control_characters_do_not_make_text_binary(read):
    assert read("x,note\n1,\x1b[31mréd\n\x1a").metadata == {"note": ["\x1b[31mréd"]}


def test_a_chosen_encoding_does_not_garble_a_later_unicode_file(read):
    text = "id,label,x\na,вредонос,1\n"
    for encoding in ("cp1251", "utf-8", "utf-16"):
        assert read(text.encode(encoding), encoding="cp1251").labels == ["вредонос"]
    with pytest.raises(InputError, match="no encoding 'klingon'"):
        read("x\n1\n", encoding="klingon")


def test_an_accent_beyond_what_is_examined_is_refused_and_can_be_named(read, monkeypatch):
    content = ("x,note\n" + f"1,{'plain ' * 20}\n" * 100 + "2,café\n").encode("cp1252")
    assert read(content).metadata["note"][-1] == "café"
    monkeypatch.setattr(decoding, "EXAMINED_BYTES", 1000)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding="cp1252").metadata["note"][-1] == "café"
