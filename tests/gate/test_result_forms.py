"""Rows that come as tables, typed items, printed values, maps and links are judged like any others."""

from decimal import Decimal

import pytest

from tests.gate.test_showing import BOBS, MINE, ORDER, get_order

FORMS = {
    "columns and rows": lambda rows: {"columns": list(MINE), "rows": [list(row.values()) for row in rows]},
    "columns without the owner": lambda rows: {
        "fields": [{"name": "card"}, {"name": "order_id"}],
        "data": [[row["card"], row["order_id"]] for row in rows],
        "count": len(rows),
    },
    "an array for each column": lambda rows: (
        {name: [row[name] for row in rows] for name in MINE} | {"paid": [5] * len(rows)}
    ),
    "a map for each column": lambda rows: {
        name: {str(n): row[name] for n, row in enumerate(rows)} for name in MINE
    },
    "typed items": lambda rows: {
        "Items": [{name: {"S": item} for name, item in row.items()} | {"paid": {"N": "5"}} for row in rows],
        "Count": len(rows),
    },
    "printed tuples": lambda rows: str([(*row.values(), Decimal(5)) for row in rows]),
    "a printed tuple on each line": lambda rows: "\n".join(str(tuple(row.values())) for row in rows),
    "a map by key": lambda rows: {row["order_id"]: row["card"] for row in rows},
    "a map for each row": lambda rows: [{row["order_id"]: row["card"]} for row in rows],
    "a printed map": lambda rows: str({row["order_id"]: row["card"] for row in rows}),
    "lines of text": lambda rows: "\n".join(f"- {row['order_id']}: paid by {row['card']}" for row in rows),
    "sentences": lambda rows: " ".join(f"The {row['card']} card paid for {row['order_id']}." for row in rows),
    "a map with a note": lambda rows: {row["order_id"]: row["card"] for row in rows} | {"note": "By card."},
    "rows that end in their key": lambda rows: [[row["card"], row["order_id"]] for row in rows],
    "rows under a header": lambda rows: [list(MINE), *(list(row.values()) for row in rows)],
    "links": lambda rows: [
        {"url": f"https://shop.example/orders/{row['order_id']}.pdf", "title": row["card"]} for row in rows
    ],
}


@pytest.mark.parametrize("name", ["list_orders", "order_history"])
@pytest.mark.parametrize("form", FORMS)
def test_ones_own_rows_are_shown_and_anothers_are_not_before_any_has_been_seen(desk_with, form, name):
    tools = {
        "get_order": {"reads": True, "learn": {"$": "ORDER"}},
        name: {"reads": True, "safe_to_show": True},
    }
    desk, answers = desk_with({"types": {"ORDER": ORDER}, "tools": tools}), iter([[MINE, BOBS], [MINE]])
    functions = {"get_order": get_order, name: lambda: FORMS[form](next(answers))}
    gate = desk.gate(functions, thread="t", principal="mia")
    mixed, own = gate.call(name), gate.call(name)
    assert "amex" not in mixed.text and "W7" not in mixed.text
    assert own.value == FORMS[form]([MINE])


def test_a_read_that_is_written_for_typed_items_still_gets_them(desk_with):
    mine, bobs = ({name: {"S": item} for name, item in row.items()} for row in (MINE, BOBS))
    order = {"key": "order_id", "read": "self.user_id.S == principal"}
    desk = desk_with({"types": {"ORDER": order}, "tools": {"scan": {"reads": True}}})
    answers = iter([[mine], [bobs]])
    gate = desk.gate({"scan": lambda: next(answers)}, thread="t", principal="mia")
    assert gate.call("scan").value == [mine]
    assert "amex" not in gate.call("scan").text


@pytest.mark.parametrize("header", ["Order ID    User ID    Paid by", "Order ID    User       Paid by"])
def test_a_table_that_is_lined_up_with_spaces_is_judged_whichever_tool_gives_it(desk_with, header):
    tools = {
        "get_order": {"reads": True, "learn": {"$": "ORDER"}},
        "report": {"reads": True, "safe_to_show": True},
    }
    desk, answers = desk_with({"types": {"ORDER": ORDER}, "tools": tools}), iter([[MINE, BOBS], [MINE]])

    def report():
        return "\n".join([header, *("    ".join(row.values()) for row in next(answers))])

    gate = desk.gate([get_order, report], thread="t", principal="mia")
    assert [gate.call("report").ok, gate.call("report").ok] == [False, True]


@pytest.mark.parametrize(
    "table",
    [
        {"schema": {"fields": [{"name": name, "type": "STRING"} for name in BOBS]},
         "rows": [{"f": [{"v": cell} for cell in BOBS.values()]}]},
        {"Rows": [{"Data": [{"VarCharValue": cell} for cell in row]} for row in (BOBS, BOBS.values())]},
        {"ColumnMetadata": [{"label": name, "typeName": "text"} for name in BOBS],
         "Records": [[{"stringValue": cell} for cell in BOBS.values()]]},
        {"cols": [{"label": name} for name in BOBS], "rows": [{"n": 1, "cells": list(BOBS.values())}]},
        "".join(f"{name:12}{cell}\n" for name, cell in BOBS.items()) + "Name: 0, dtype: object",
    ],
    ids=["BigQuery", "Athena", "Redshift", "numbered rows", "a pandas Series"],
)  # fmt: skip
def test_a_table_with_wrapped_cells_is_not_shown_whichever_tool_gives_it(desk_with, table):
    desk = desk_with(
        {"types": {"ORDER": {"key": "order_id", "read": ORDER["read"]}}, "tools": {"query": {"reads": True}}}
    )
    answer = desk.gate({"query": lambda: table}, thread="t", principal="mia").call("query")
    assert answer.code == "unknown" and "amex" not in answer.text
