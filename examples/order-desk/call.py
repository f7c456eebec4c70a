"""Make one tool call through the gate, as a model in a conversation with Mia would.

python call.py TOOL NAME=VALUE …
"""

import sys
from pathlib import Path

from shop import get_order, refund

from htsm import Machine

tool, *pairs = sys.argv[1:] or sys.exit(__doc__)
arguments = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
if "amount" in arguments:
    arguments["amount"] = float(arguments["amount"])

with Machine.open(Path(__file__).parent) as desk:
    gate = desk.gate([get_order, refund], thread="chat-17", principal="mia")
    result = gate.call(tool, arguments)
    print(result.text)
