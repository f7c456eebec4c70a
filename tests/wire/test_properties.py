import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm.errors import MessageError
from htsm.text import printable
from htsm.wire.actions import check_action
from htsm.wire.compiler import compile_message
from htsm.wire.header import plain_entries
from htsm.wire.header_yaml import yaml_entries
from htsm.wire.message import Action, Message
from htsm.wire.reader import as_json, parse

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

PIECES = [
    *"\n\n\n\r\t \\>[]{}\"'`“”#&*!:,=-\0\x85\xa0\ufeff\u2028",
    *["---", "...", "```", "> [EVENT]", "[EVENT]", "> RETIRE A#1", "> SET A#1 : x = ", "from: HQ", "null"],
    *["&#x000A;", "&#x0026;", "&#x", "\\u", "d800", "1e999", "12", "A#1"],
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=12).map("".join)
names = st.sampled_from(["A", "NO", "NULL", "THE_ORDER", "K" * 64])
ids = st.builds("{}#{}".format, names, st.sampled_from(["1", "-", "a.b_c-D", "null", "k" * 64]))
addresses = names | ids
lines = st.none() | st.text("aN0 :#-'\"\\[,é🙂~", min_size=1) | st.just("null")


def nested(leaves):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
        max_leaves=4,
    )


numbers = st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
values = nested(st.none() | st.booleans() | numbers | texts | ids)
field_values = st.tuples(values, st.just(False)) | st.tuples(ids, st.just(True))
actions = st.builds(
    lambda verb, target, fields: Action(
        verb,
        target,
        {name: value for name, (value, _) in fields.items()},
        tuple(name for name, (_, is_link) in fields.items() if is_link),
    ),
    names,
    addresses | st.sampled_from(["a#b", "`A#b`", "'A:b'", "A:b", "A-b", "key", "7"]),
    st.dictionaries(st.sampled_from(["x", "_", "größe", "a.b-c", "null"]), field_values, max_size=3),
)
address_lists = st.lists(addresses, max_size=2).map(tuple)
messages = st.builds(
    Message,
    sender=addresses,
    to=st.none() | addresses,
    id=lines,
    thread=lines,
    refs=address_lists | st.just(("a#b", "`A#b`", "A:b", "the order", "null")),
    owns=address_lists,
    trail=address_lists,
    hops=st.integers(0, 99),
    extra=st.dictionaries(texts, nested(texts | st.none()), max_size=2),
    actions=st.lists(actions, max_size=2).map(tuple),
    narrative=texts,
)


@seeded
@given(messages)
def test_a_compiled_message_reads_back_the_same_and_is_safe_to_show(message):
    data = compile_message(message)
    assert parse(data) == message
    # Equality alone takes 1, 1.0 and True for the same.
    assert repr(parse(data).actions) == repr(message.actions)
    assert printable(data.decode()) == data.decode()


@settings(seeded, max_examples=600)
@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text(), st.booleans())
def test_every_narrative_reads_back_the_same(narrative, has_block):
    message = Message(sender="HQ", actions=(Action("PING", "HQ"),) * has_block, narrative=narrative)
    assert parse(compile_message(message)) == message


SOUND = """---
from: HQ
refs: [A#1, B#2]
note: {a: "b"}
---
> [EVENT]
> SET A#1 : x = [1, "a"], y = B#2

Hi
"""
edits = st.tuples(st.integers(0, len(SOUND)), st.integers(0, 4), st.sampled_from([*PIECES, "", "\ud800"]))


@settings(seeded, max_examples=1000)
@given(st.lists(edits, min_size=1, max_size=3), st.booleans())
def test_damaged_mail_is_storable_or_raises_only_the_readers_error(changes, as_bytes):
    text = SOUND
    for position, length, piece in changes:
        text = text[:position] + piece + text[position + length :]
    try:
        message = parse(text.encode("utf-8", "surrogatepass") if as_bytes else text)
    except MessageError as error:
        assert printable(str(error)) == str(error)
        return
    assert msgspec.json.decode(msgspec.json.encode(message), type=Message) == message
    assert as_json(message)["narrative"] == message.narrative
    for action in message.actions:
        check_action(action)
    assert parse(compile_message(message)) == message


words = st.builds(str.__add__, st.sampled_from("aZ0_"), st.text("aZ0_.#@/+-", max_size=4))
scalars = st.builds(
    lambda parts, joint: joint.join(parts), st.lists(words, min_size=1), st.sampled_from(" :")
)
lists = st.lists(words, max_size=3).map(lambda items: f"[{', '.join(items)}]")
plain_headers = st.lists(
    st.builds("{}: {}\n".format, st.sampled_from(["from", "a-b", "Y", "k" * 64]), scalars | lists), max_size=3
).map("".join)


@settings(seeded, max_examples=500)
@given(plain_headers, st.integers(0, 40), st.sampled_from([*PIECES, " #", ": ", "~", "?", "|", "%"]))
def test_the_fast_path_agrees_with_yaml_on_every_header_that_it_takes(header, position, piece):
    assert plain_entries(header, 2) == yaml_entries(header, 2)
    near = header[:-1][:position] + piece + header[:-1][position:] + "\n"
    assert plain_entries(near, 2) is None or plain_entries(near, 2) == yaml_entries(near, 2)
