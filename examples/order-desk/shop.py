"""A small shop: a SQLite file and two tools. It knows nothing of htsm, and checks nothing."""

import os
import sqlite3
from pathlib import Path

db = sqlite3.connect(Path(__file__).with_name("shop.db"), isolation_level=None, check_same_thread=False)
db.row_factory = sqlite3.Row
db.executescript("""
    CREATE TABLE IF NOT EXISTS refunds (order_id, card_id, amount);
    CREATE TABLE IF NOT EXISTS orders AS
    SELECT column1 AS order_id, column2 AS customer, column3 AS card_id, column4 AS paid,
           strftime('%Y-%m-%dT%H:%M:%SZ', 'now', column5) AS delivered_at
    FROM (VALUES ('W101', 'mia', 'visa-4417', 40, '-3 days'),
                 ('W102', 'mia', 'visa-4417', 25, '-45 days'),
                 ('W103', 'mia', 'visa-4417', 480, '-2 days'),
                 ('W104', 'mia', 'visa-4417', 60, '-1 days'),
                 ('W200', 'bob', 'amex-1005', 90, '-5 days'));
""")


def get_order(order_id: str) -> dict | str:
    """Look an order up."""
    row = db.execute("SELECT * FROM orders WHERE order_id = ?", [order_id]).fetchone()
    return dict(row) if row else "Error: no such order"


def refund(order_id: str, card_id: str, amount: float) -> str:
    """Pay money back to a card."""
    db.execute("INSERT INTO refunds VALUES (?, ?, ?)", [order_id, card_id, amount])
    if os.environ.get("CRASH"):
        print("The money has gone out, and the program crashes.", flush=True)
        os._exit(1)
    return f"Refunded {amount:g} to {card_id}."


if __name__ == "__main__":
    for row in db.execute("SELECT * FROM refunds"):
        print(*row)
