import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm.errors import MessageError
from htsm.text import printable
from htsm.wire.decoding import decode_text

SAMPLE = '{"name": "Åsa 山田 🙂"}\nsecond line\n'


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_unicode_reads_the_same_however_it_was_saved(mark, encoding, line_end):
    assert decode_text((mark + SAMPLE.replace("\n", line_end)).encode(encoding)) == SAMPLE


@pytest.mark.parametrize("text", ["", "a", "{}", "one \0 in the middle of a line"])
def test_short_text_and_a_stray_nul_are_not_taken_for_a_wide_encoding(text):
    assert decode_text(text.encode()) == text


@pytest.mark.parametrize("text", ["Renée paid £5 — “déjà vu”.\n", "Größe à 5 €\n", "¿Señor? Informações\n"])
def test_western_prose_is_read_from_windows_1252(text):
    assert decode_text(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    "line",
    [
        "Привет\n".encode("cp1251"),
        "こんにちは\n".encode("shift_jis"),
        "Wałęsa\n".encode("cp1250"),
        "teşekkür\n".encode("cp1254"),
        "Renée\n".encode("mac_roman"),
        "Renée\n".encode("cp437"),
        "é and ".encode() + "é.\n".encode("cp1252"),
        "cut in René".encode()[:-1],
        "cut in —".encode()[:-1],
    ],
)
def test_other_encodings_and_cut_characters_are_refused_with_their_line(line):
    with pytest.raises(MessageError, match="UTF-8") as caught:
        decode_text(b"first\r\nsecond\r" + line)
    assert caught.value.line == 3


def test_a_byte_order_mark_is_believed():
    with pytest.raises(MessageError, match=r"line 2.*UTF-16"):
        decode_text("one\ntwo".encode("utf-16")[:-1])
    with pytest.raises(MessageError, match="UTF-8"):
        decode_text(b"\xef\xbb\xbfRen\xe9e\n")


def test_controls_are_spelt_out_and_all_else_is_kept():
    assert printable("\x1b[2J\r\x07\x9b\u202e\ud800") == r"\x1b[2J\r\x07\x9b\u202e\ud800"
    assert printable("a\tb\nC:\\é 👩\u200d💻 שלום") == "a\tb\nC:\\é 👩\u200d💻 שלום"


def test_no_control_character_survives():
    shown = printable("".join(map(chr, range(0x10000))))
    assert {c for c in shown if unicodedata.category(c) in ("Cc", "Cs")} == {"\n", "\t"}
    reordering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    assert not reordering & set(map(unicodedata.bidirectional, shown))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"-\0-\0"]), st.binary())
def test_any_bytes_give_encodable_text_or_an_error_with_a_line(start, rest):
    try:
        assert b"\r" not in decode_text(start + rest).encode()
    except MessageError as error:
        assert error.line >= 1
