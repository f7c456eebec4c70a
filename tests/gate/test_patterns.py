"""Entries that fit several tools, and the names and keys that came with them, through a plain gate."""

import sys

import pytest


def db_drop(table: str):
    return "dropped"


def save(name: str):
    return "saved"


def rule(guard, **more):
    return {"rules": {"r": {"if": guard, "else": "No.", **more}}}


def test_every_entry_that_fits_a_tool_applies(make_machine):
    tools = {"db_*": rule("args.table != 'a'"), "db_drop": rule("args.table != 'b'")}
    gate = make_machine({"tools": tools}).gate([db_drop])
    assert [gate.call("db_drop", {"table": it}).outcome for it in "abc"] == ["refused", "refused", "done"]


def test_two_entries_with_one_name_for_two_lets_refuse_the_tool(make_machine):
    gate = make_machine({"tools": {"db_*": {"let": {"a": "1"}}, "*drop": {"let": {"a": "2"}}}}).gate(
        [db_drop]
    )
    assert "rename" in gate.call("db_drop", {"table": "a"}).text


def test_a_rule_that_asks_holds_the_call_for_one_yes(make_machine):
    gate = make_machine({"tools": {"db_*": rule("args.table == 'a'", asks=True)}}).gate([db_drop])
    held = gate.call("db_drop", {"table": "b"})
    assert (held.code, held.question) == ("confirm", "No.")
    gate.confirm(held.n)
    assert [gate.call("db_drop", {"table": it}).outcome for it in "bba"] == ["done", "held", "done"]


@pytest.mark.skipif(sys.platform == "win32", reason="it makes a link")
def test_a_path_is_judged_by_where_it_leads(make_machine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    (tmp_path / "out/old").touch()
    guard = "cel.bind(p, path(args.name), p.under('out') && !p.matches('*.pem') && !p.matches('out/a/**') && !p.exists)"
    gate = make_machine({"tools": {"save": rule(guard)}}).gate([save])
    names = ["out/new", "out/../x", "out/link/x", "outer", "out/k.pem", "out/a/b/c", "out/old"]
    assert [name for name in names if gate.call("save", {"name": name}).outcome == "done"] == ["out/new"]


def test_a_rule_over_what_only_a_hook_knows_is_broken_elsewhere(make_machine):
    gate = make_machine({"tools": {"save": rule("!opaque")}}).gate([save])
    assert "only a coding agent's hook" in gate.call("save", {"name": "a"}).text
