"""The search finds nothing in a few seeds of each row, and does find each bug that is planted."""

import pytest
from msgspec.structs import replace

from htsm.core.calls import admitting, approvals, asking, pauses, repeats, results
from htsm.core.inputs import Reply
from htsm.gate import files
from htsm.gate.pauses import Pauses, Pausing
from htsm.integrations.langchain.history import Place
from htsm.integrations.langchain.questions import Seat
from htsm.integrations.openai_agents import agent as openai_agent
from htsm.integrations.pydantic_ai import toolbox as pydantic_toolbox
from tests.contract.rows import direct, langchain, openai_agents, pydantic_ai
from tests.contract.search import ENDS, PERMISSION, SHOWN, TWICE, Broken, Search


@pytest.mark.parametrize("seed", range(3))
def test_random_turns_break_no_promise(row, seed):
    assert Search(row, seed).run()["call"] >= 3


def errors_did_not_happen(*arguments, real=results.how_it_ended):
    return "done" if real(*arguments) == "done" else "not_done"


def every_answer_approves(self, key, approved, edit="", own_question="", real=Pauses.answer):
    return real(self, key, True)


def all_pauses_are_of_one_turn(self, input, real=Pauses.note):
    return real(self, replace(input, turn=""))


def every_call_takes_the_first_answer(self):
    return [
        (label["htsm_question"], answer) for label, answers in self._questions.asked() for answer in answers
    ][:1]


def only_the_return_value(self, value):
    return Reply(
        "returned", pydantic_toolbox.result_as_json(getattr(value.value, "return_value", value.value))
    )


BUGS = {
    "core: nothing needs approval": (
        PERMISSION,
        direct.GateSync,
        asking.Asking,
        "require_answers",
        lambda *_: None,
    ),
    "core: an approval is never used up": (
        PERMISSION,
        direct.GateSync,
        approvals.Request,
        "close",
        lambda *_: None,
    ),
    "core: an error means that nothing happened": (
        TWICE,
        direct.GateSync,
        results,
        "how_it_ended",
        errors_did_not_happen,
    ),
    "core: a call's id is forgotten": (
        TWICE,
        direct.GateSync,
        repeats,
        "CallKey",
        lambda draft, _, *call, real=repeats.CallKey: real(draft, None, *call),
    ),
    "core: any record in a result may be read": (
        SHOWN,
        direct.GateAsync,
        admitting,
        "may_read",
        lambda *_: True,
    ),
    "core: equal calls share a request": (
        ENDS,
        openai_agents.OpenAIAgents,
        pauses,
        "request_digest",
        lambda _, __, digest: digest,
    ),
    "adapter: a rejection is heard as a yes": (
        PERMISSION,
        openai_agents.OpenAIAgents,
        Pauses,
        "answer",
        every_answer_approves,
    ),
    "adapter: a later answer to a pause counts too": (
        PERMISSION,
        pydantic_ai.PydanticAI,
        Pausing,
        "settled",
        lambda _: None,
    ),
    "adapter: a response has no name": (ENDS, langchain.Agent, Place, "response", None),
    "core: an abandoned request outlives a rejection": (
        PERMISSION,
        openai_agents.OpenAIAgents,
        Pauses,
        "note",
        all_pauses_are_of_one_turn,
    ),
    "adapter: answers go by position": (
        ENDS,
        langchain.PlainToolNode,
        Seat,
        "decisions",
        every_call_takes_the_first_answer,
    ),
    "adapter: approvals are looked for under another name": (
        ENDS,
        openai_agents.OpenAIAgents,
        openai_agent,
        "approval_key",
        lambda _: "",
    ),
    "adapter: a server's error is its author's word": (
        TWICE,
        pydantic_ai.PydanticAIMcp,
        pydantic_toolbox,
        "from_mcp_client",
        lambda *_: Reply("rejected", "No."),
    ),
    "adapter: only a ToolReturn's value is judged": (
        SHOWN,
        pydantic_ai.PydanticAI,
        pydantic_toolbox.Tools,
        "returned",
        only_the_return_value,
    ),
    "adapter: files are not read": (SHOWN, langchain.Agent, files, "_blobs", lambda _: ()),
}


@pytest.mark.parametrize("bug", BUGS)
def test_the_search_finds_a_planted_bug_and_names_its_seed(world, monkeypatch, bug):
    check, kind, *change = BUGS[bug]
    monkeypatch.setattr(*change)
    # A machine of its own, which the bug may leave in any state.
    row = world.row(type(f"{kind.__name__}WithBug{list(BUGS).index(bug)}", (kind,), {}))
    for seed in range(200):
        try:
            Search(row, seed).run()
        except Broken as failure:
            assert f"--seed {seed}" in str(failure)
            if failure.check == check:
                return
    pytest.fail(f"No seed broke the check `{check}`.")
