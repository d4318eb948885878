import sys
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from KSTMixerLib.base.terminal import escape_control_characters, escape_terminal_output


@given(st.text(st.characters(max_codepoint=0xFF)))
def test_no_control_character_but_the_line_feed_remains(text):
    escaped = escape_control_characters(text).replace("\n", "")
    assert "Cc" not in map(unicodedata.category, escaped)


def test_both_streams_are_escaped_and_letters_are_unchanged(capsys):
    with escape_terminal_output():
        print("Prüfung\x1b[2J\r\x9b\u202e")
        print("\x07", file=sys.stderr)
    assert capsys.readouterr() == ("Prüfung\\x1b[2J\\r\\x9b\\u202e\n", "\\x07\n")
