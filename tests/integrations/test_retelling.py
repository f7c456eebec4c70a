"""A hidden record must not get out through what a tool says beside it, or through how a framework prints it."""

import json

import pydantic
import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import create_retriever_tool, tool
from langgraph.config import get_stream_writer
from pydantic_ai import ToolReturn

from htsm.core.calls.retellings import may_retell
from htsm.gate.mcp_results import reply_from
from tests.integrations.frameworks import FRAMEWORKS, LangChain, PydanticAI

MINE = {"order_id": "W1", "user_id": "mia", "street": "Elm Row"}
THEIRS = {"order_id": "W7", "user_id": "bob", "street": "Oak Lane"}
ROWS = {"mine": [MINE], "all": [MINE, THEIRS]}


@pytest.fixture
def desk(desk_with):
    kind = {"key": "order_id", "read": "self.user_id == principal"}
    return desk_with({"types": {"ORDER": kind}, "tools": {"search": {"reads": True, "safe_to_show": True}}})


@pytest.fixture
def told(desk):
    """What the model hears of a search that finds its customer's order, and of one that finds another's too."""

    def run(framework, search):
        agent = framework(desk, [search], [("search", {"query": query}) for query in ROWS])
        agent.start()
        return agent.told

    return run


def test_a_retrievers_text_is_withheld_with_the_document_that_it_came_from(told):
    class Orders(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(row["street"], metadata=row) for row in ROWS[query]]

    search = create_retriever_tool(Orders(), "search", "Search.", response_format="content_and_artifact")
    own, mixed = told(LangChain, search)
    assert own == "Elm Row" and mixed.startswith("Refused") and "Oak" not in mixed


def test_content_that_loses_the_same_rows_as_its_artifact_is_shown(told):
    @tool(response_format="content_and_artifact")
    def search(query: str):
        """Search."""
        return json.dumps(ROWS[query]), ROWS[query]

    assert list(map(json.loads, told(LangChain, search))) == [[MINE], [MINE]]


@pytest.mark.parametrize(
    "answer",
    [
        lambda rows, streets: ToolReturn(streets, metadata=rows),
        lambda rows, streets: ToolReturn(rows, content=" and ".join(streets)),
    ],
)
def test_words_beside_the_rows_of_a_tool_return_are_withheld_with_them(told, answer):
    def search(query: str):
        return answer(ROWS[query], [row["street"] for row in ROWS[query]])

    own, mixed = told(PydanticAI, search)
    assert "Elm Row" in own and mixed.startswith("Refused") and "Oak" not in mixed


@pytest.mark.parametrize(("text", "retells"), [(json.dumps, False), (lambda _: "Elm Row, Oak Lane", True)])
def test_an_mcp_servers_sentences_retell_its_rows_and_its_json_does_not(text, retells):
    whole, shown = (
        reply_from({"content": [{"type": "text", "text": text(rows)}], "structuredContent": {"result": rows}})
        for rows in (ROWS["all"], ROWS["mine"])
    )
    assert may_retell(whole, shown) == retells


class Hit(pydantic.BaseModel):
    title: str = "An order"


class FullHit(Hit):
    order: dict


class QuietHit(Hit):
    order: dict = pydantic.Field(exclude=True)


class Page(pydantic.BaseModel):
    hits: list[Hit | QuietHit]


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    "answer",
    [
        lambda order: QuietHit(order=order),
        lambda order: Page(hits=[QuietHit(order=order)]),
        lambda order: Page(hits=[FullHit(order=order)]),
    ],
)
def test_a_field_that_a_model_prints_but_does_not_dump_is_judged(told, framework, answer):
    def search(query: str):
        """Search."""
        return answer(ROWS[query][-1])

    own, foreign = told(framework, search)
    assert "Elm Row" in own and foreign.startswith("Refused") and "Oak" not in foreign


def test_such_a_field_is_judged_in_a_stream_too(desk):
    def search(query: str):
        """Search."""
        get_stream_writer()(QuietHit(order=ROWS[query][-1]))
        return "Searched."

    run = LangChain(desk, [search], [("search", {"query": query}) for query in ROWS])
    chunks = run.agent.stream({"messages": [("user", "Hello")]}, run.config, stream_mode="custom")
    assert [chunk.order for chunk in chunks] == [MINE]
