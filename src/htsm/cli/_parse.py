"""`htsm parse FILE`: show what the reader makes of a message."""

import sys
from argparse import ArgumentParser, Namespace

from htsm.cli import output
from htsm.errors import HtsmError, MessageError, UsageError
from htsm.wire.decoding import decode_text, is_code_page
from htsm.wire.message import MAX_MESSAGE
from htsm.wire.reader import as_json, parse


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a message, or - for standard input")
    parser.add_argument("--encoding", metavar="NAME", help="its code page, as config.encoding would name it")
    parser.add_argument("--json", action="store_true", help="print an error as JSON too")


def run(arguments: Namespace) -> int:
    name, code_page = arguments.file, arguments.encoding
    if code_page is not None and not is_code_page(code_page):
        raise UsageError(f"--encoding {code_page!r} is not a code page. Name one like cp1252.")
    try:
        with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
            data = file.read(MAX_MESSAGE + 1)
        message = parse(decode_text(data, code_page) if code_page and len(data) <= MAX_MESSAGE else data)
    except OSError as error:
        raise HtsmError(f"{name} cannot be read: {error.strerror}. Check the path.", "io") from None
    except MessageError as error:
        raise HtsmError(f"{name}: {error}", error.code) from None
    output.say_json(as_json(message), None if arguments.json else 2)
    return 0
