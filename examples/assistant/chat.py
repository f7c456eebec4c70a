"""Take one step of a conversation, as its user or as its model.

python chat.py say TEXT             the user says something
python chat.py TOOL NAME=VALUE …    the model calls a tool
python chat.py yes N, or no N       the user answers a question
"""

import sys
from pathlib import Path

from mailbox_tools import empty_inbox, find_contact, read_inbox, send_email

from htsm import Machine

step, *words = sys.argv[1:] or sys.exit(__doc__)

with Machine.open(Path(__file__).parent) as machine:
    gate = machine.gate([find_contact, read_inbox, send_email, empty_inbox], thread="chat", principal="mia")
    if step == "say":
        gate.hear(" ".join(words))
    elif step in ("yes", "no"):
        n = int(words[0]) if len(words) == 1 and words[0].isdecimal() else sys.exit(__doc__)
        print((gate.confirm(n) if step == "yes" else gate.decline(n)).text)
    else:
        result = gate.call(step, {name: value for name, _, value in (pair.partition("=") for pair in words)})
        print(f"Question {result.n} for the user: {result.question}" if result.question else result.text)
