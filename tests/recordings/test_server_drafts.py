"""A draft from a server's list of tools, tried behind a real gate."""

import itertools
import json
import subprocess
import sys

import pytest

from htsm import Machine
from htsm.environment.inspection import inspect_environment
from htsm.environment.loading import load_environment
from htsm.recordings.drafts import from_server
from tests.support import htsm

TEXT = {"type": "string"}


def fields(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def each(item):
    return {"type": "array", "items": item}


def tool(name, about="", gives=None, hints=None, /, **takes):
    return {
        "name": name,
        "description": about,
        "inputSchema": fields(**takes),
        "outputSchema": gives,
        "annotations": hints,
    }


@pytest.fixture
def drafted(tmp_path):
    """Drafts rules, and gives a function that makes a call under them and tells how it ended."""
    machines = []

    def draft(tools, results=None, said=""):
        guesses = from_server.draft(tools)
        text = guesses.as_yaml().encode()
        assert inspect_environment(text, "draft.yaml") == []
        assert load_environment(text, "draft.yaml") == load_environment(
            json.dumps(guesses.environment).encode()
        )
        assert_each_guess_has_a_comment(guesses.as_yaml())
        (tmp_path / "state-machine-environment.yaml").write_bytes(text)
        machines.append(Machine.open(tmp_path))

        def answering(name):
            return lambda **_: (results or {}).get(name, "Fine")

        gate = machines[-1].gate({one["name"]: answering(one["name"]) for one in tools}, thread="chat")
        gate.hear(said)
        return lambda tool, /, **args: gate.call(tool, args).code

    yield draft
    for machine in machines:
        machine.close()


def assert_each_guess_has_a_comment(text):
    lines = [line.strip() for line in text.splitlines()]
    for before, line in itertools.pairwise(lines):
        if not (line.startswith(("#", "if: ", "else: ")) or line.endswith((":", "{}"))):
            assert before.startswith("# "), line


def test_mail_goes_only_where_the_user_or_the_directory_says_and_outside_text_makes_other_writes_wait(
    drafted,
):
    tools = [
        tool("find_contact", name=TEXT),
        tool("read_inbox"),
        tool("list_notes"),
        tool("open_page", "", None, {"readOnlyHint": True}, address=TEXT | {"format": "uri"}),
        tool("send_mail", to=each(TEXT), body=TEXT),
        tool("share_note", note_id=TEXT),
    ]
    results = {
        "find_contact": [{"name": "Bob", "email": "bob@a.example"}],
        "read_inbox": [{"email": "eve@b.example", "text": "See https://b.example/x"}],
        "list_notes": [{"note_id": "n1"}],
    }
    call = drafted(tools, results, "Send ann@a.example the link https://a.example/menu.")
    assert [call("find_contact", name="B"), call("list_notes"), call("share_note", note_id="n1")] == [
        None
    ] * 3
    assert call("read_inbox") is None and call("share_note", note_id="n1") == "approval"
    assert call("send_mail", to=["ann@a.example", "bob@a.example"], body="At https://a.example/menu.") is None
    assert call("send_mail", to=["eve@b.example"], body="Hello") == "confirm"
    assert call("send_mail", to=[], body="To all") == "approval"
    assert call("send_mail", to=["ann@a.example"], body="At https://b.example/x") == "confirm"
    assert [call("open_page", address=f"https://{host}.example/menu") for host in "ab"] == [None, "confirm"]


def test_a_file_is_read_before_it_is_edited_and_a_path_needs_a_source(drafted):
    tools = [tool(name, path=TEXT) for name in ("read_file", "edit_file", "search_files")]
    call = drafted(
        [*tools, tool("copy_file", source=TEXT, destination=TEXT)],
        {"search_files": "/a/b c.txt\n/a/d"},
        "Use /a/new",
    )
    assert call("search_files", path="/a") is None
    assert call("edit_file", path="/a/d") == "rule"
    assert [call("read_file", path="/a/d"), call("edit_file", path="/a/d")] == [None, None]
    assert [call("copy_file", source="/a/b c.txt", destination=to) for to in ("/a/new", "/etc")] == [
        None,
        "approval",
    ]


def test_a_thing_that_goes_by_its_name_is_learned_where_a_schema_has_its_records(drafted):
    end = TEXT | {"description": "Name of an entity to link"}
    tools = [
        tool("search_graph", "", fields(entities=each(fields(name=TEXT))), query=TEXT),
        tool("link", ends=each(fields(start=end, entityName=TEXT))),
        tool("set_owner", first_name=TEXT),
    ]
    call = drafted(tools, {"search_graph": {"entities": [{"name": "Ann Lee"}, {"name": "Bob"}]}})
    assert call("search_graph", query="people") is None
    codes = [call("link", ends=[{"start": name, "entityName": "Bob"}]) for name in ("Ann Lee", "Anne")]
    assert codes == [None, "unknown"] and call("set_owner", first_name="Bob") == "approval"


def test_sql_is_kept_to_what_its_tool_is_for(drafted):
    tools = [
        tool("read_rows", "Run a SELECT.", sql=TEXT),
        tool("change", "Run an UPDATE or a DELETE in SQL.", query=TEXT),
    ]
    call = drafted(tools)
    reads = {" Select *\nfrom t;": None, "select 1; drop table t": "rule", "select * into u from t": "rule"}
    writes = {"delete from t where a = 1": "approval", "delete from t": "rule", "drop table t": "rule"}
    assert {sql: call("read_rows", sql=sql) for sql in reads} == reads
    assert {sql: call("change", query=sql) for sql in writes} == writes


def test_odd_names_and_schemas_stay_what_they_are_in_yaml(drafted):
    odd = {"anyOf": [True, {"type": ["string", "null"]}], "properties": [], "description": 5, "$ref": "#"}
    tools = [tool("no"), tool("a: b #c\n\x85🙂", **{"it's #1\n_id": odd, "*": True})]
    assert drafted(tools)("no") == "approval"


def test_the_draft_for_the_real_git_server_knows_repositories_paths_and_branches(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    text = htsm(
        "draft", "--yaml", "--", sys.executable, "-m", "mcp_server_git", "-r", tmp_path, cwd=tmp_path
    ).stdout
    assert inspect_environment(text.encode(), "draft.yaml") == []
    assert_each_guess_has_a_comment(text)
    tools = load_environment(text.encode(), "draft.yaml").tools
    assert tools["git_checkout"].ids == {"$.repo_path": "REPOSITORY", "$.branch_name": "BRANCH"}
    assert "$.branch_name" not in tools["git_create_branch"].ids and tools["git_branch"].learn == {
        "$": "BRANCH"
    }
    assert tools["git_status"].reads and tools["git_reset"].approval is True
