import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm.errors import MessageError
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


@pytest.mark.parametrize(
    ("text", "code_page"),
    [("Dvořák\n", "cp1250"), ("£5 — “déjà vu”\n", "cp1252"), ("こんにちは\n", "shift_jis")],
)
def test_a_code_page_is_read_only_when_it_is_named(text, code_page):
    assert decode_text(text.encode(code_page), code_page) == text
    with pytest.raises(MessageError, match="UTF-8"):
        decode_text(text.encode(code_page))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32-be"])
def test_unicode_is_still_unicode_when_a_code_page_is_named(encoding):
    assert decode_text(SAMPLE.encode(encoding), "cp1250") == SAMPLE


def test_utf8_that_is_cut_short_is_not_read_in_the_named_code_page():
    assert decode_text("volá".encode("cp1250"), "cp1250") == "volá"
    with pytest.raises(MessageError, match="not valid UTF-8"):
        decode_text("Dvořák volá".encode()[:-1], "cp1250")


def test_a_byte_that_the_named_code_page_lacks_is_refused():
    with pytest.raises(MessageError, match=r"line 2: byte 0x81 is not valid CP1252.*config\.encoding"):
        decode_text(b"one\n\x81\n", "cp1252")


@pytest.mark.parametrize(
    "line",
    [
        "Renée\n".encode("cp1252"),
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


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"-\0-\0"]), st.binary())
def test_any_bytes_give_encodable_text_or_an_error_with_a_line(start, rest):
    try:
        assert b"\r" not in decode_text(start + rest).encode()
    except MessageError as error:
        assert error.line >= 1
