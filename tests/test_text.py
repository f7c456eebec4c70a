"""Text for people."""

import unicodedata

from htsm.text import printable


def test_controls_are_spelt_out_and_all_else_is_kept():
    assert printable("\x1b[2J\r\x07\x9b\u202e\ud800") == r"\x1b[2J\r\x07\x9b\u202e\ud800"
    assert printable("a\tb\nC:\\é 👩\u200d💻 שלום") == "a\tb\nC:\\é 👩\u200d💻 שלום"


def test_no_control_character_survives():
    shown = printable("".join(map(chr, range(0x10000))))
    assert {c for c in shown if unicodedata.category(c) in ("Cc", "Cs")} == {"\n", "\t"}
    reordering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    assert not reordering & set(map(unicodedata.bidirectional, shown))
