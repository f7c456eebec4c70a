import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm.continuity.evidence import Evidence, EvidenceFile
from htsm.continuity.plan import PlanFile
from htsm.continuity.scratch import ScratchFile
from htsm.continuity.surface import Layout, SurfaceError
from htsm.continuity.system_map import SystemMapFile
from htsm.continuity.words import resembles

PIECES = [
    "- ",
    "[x] ",
    "# ",
    "```",
    "<!--",
    "-->",
    " <!-- seen 00000000 -->",
    "&#10;",
    "&#",
    "1. ",
    "--",
    "*",
]
TEXT = st.one_of(
    st.text(min_size=1),
    st.lists(st.sampled_from([*PIECES, *"a \n\n\r\t\x85\xa0\u2028\ufeff\0"]), max_size=8).map("".join),
).filter(str.strip)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(texts=st.lists(TEXT, min_size=1, max_size=3, unique=True))
def test_any_text_reads_back_identical_from_every_list(tmp_path_factory, texts):
    home = tmp_path_factory.mktemp("lists")
    (home / "a.py").touch()
    for text in texts:
        ScratchFile(Layout(home)).add(text)
        PlanFile(Layout(home)).add(text)
        SystemMapFile(Layout(home)).add("a.py", text)
        EvidenceFile(Layout(home)).add(Evidence(note=text))
    PlanFile(Layout(home)).close(PlanFile(Layout(home)).steps()[0])
    assert [entry.text for entry in ScratchFile(Layout(home)).entries()] == texts
    assert [(step.text, step.closed) for step in PlanFile(Layout(home)).steps()] == [
        (t, t == texts[0]) for t in texts
    ]
    assert [claim.text for claim in SystemMapFile(Layout(home)).claims()] == texts
    assert [record.note for _, record in EvidenceFile(Layout(home)).load().read()] == texts


def test_a_hand_written_plan_keeps_everything_round_its_steps(tmp_path):
    text = (
        "# Plan\n\nSome prose.\n\n<!--\n- not a step\n-->\n1. First\n   - detail\n2) Second,\nwrapped\n\n"
        "```\n- code\n```\n\n## Later\n*\xa0[X]\xa0Third\n"
    )
    plan = PlanFile(Layout(tmp_path))
    plan.edit(lambda _: text)
    steps = plan.steps()
    assert [(it.text, it.closed) for it in steps] == [
        ("First\n- detail", False),
        ("Second,\nwrapped", False),
        ("Third", True),
    ]
    plan.close(steps[1])
    assert plan.add("Fourth") == 4
    assert plan.text() == text.replace("2) ", "2) [x] ") + "- [ ] Fourth\n"


def test_a_step_is_not_added_where_it_could_not_be_read(tmp_path):
    plan = PlanFile(Layout(tmp_path))
    plan.edit(lambda _: "```\nnever closed\n")
    with pytest.raises(SurfaceError, match="code block"):
        plan.add("Lost")
    assert plan.text() == "```\nnever closed\n"


def test_a_torn_line_of_evidence_loses_no_other(tmp_path):
    file = EvidenceFile(Layout(tmp_path))
    file.edit_data(
        lambda _: (
            b'\xef\xbb\xbf{"note":"one"}\r\n{"ts":"1","no\n\n[]\n{"ts":"1","no{"ts":"2","note":"two"}\n'
            b'{"ts":3,"note":"three","verified":"yes"}\n{"note":"caf\xc3'
        )
    )
    file.add(Evidence(note="four"))
    read = [(n, record and record.note) for n, record in file.load().read()]
    assert read == [(1, "one"), (2, None), (4, None), (5, "two"), (6, "three"), (7, None), (8, "four")]
    assert not any(record.verified for _, record in file.load().read() if record)


def test_evidence_begun_in_powershell_can_be_added_to(tmp_path):
    file = EvidenceFile(Layout(tmp_path))
    file.edit_data(lambda _: '{"note":"één"}\r\n'.encode("utf-16"))
    file.add(Evidence(note="two"))
    assert [record.note for _, record in file.load().read()] == ["één", "two"]


@pytest.mark.parametrize(
    ("subgoal", "path", "alike"),
    [
        ("Cache the results in Redis", "Redis caching: stale reads broke the invoice totals", True),
        ("parse headers with a regex", "Regex parsing of the header — nested quotes defeat it", True),
        ("Add retries", "Retry forever", False),
        ("用正则表达式解析标题", "正则表达式解析：嵌套引号失败", True),
        ("Write the header docs", "Regex parsing of the header — nested quotes defeat it", False),
        ("Name the new lexer", "name: tray_solver; reason: too much state for each cell", False),
        ("Bring back the solver trays", "name: tray_solver; reason: too much state for each cell", True),
        ("Use the new lexer", "Use the old database", False),
    ],
)
def test_resemblance_looks_past_word_order_endings_and_the_reason(subgoal, path, alike):
    assert resembles(subgoal, path) == alike
