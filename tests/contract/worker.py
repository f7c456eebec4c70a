"""Another process of the application, which makes one call and may die in it."""

import json
import sys

from htsm import Machine
from tests.contract.bank import Bank

if __name__ == "__main__":
    home, path, thread, tool, args = json.loads(sys.argv[1])
    bank = Bank(path)
    bank.may_die = True
    with Machine.open(home) as desk:
        desk.gate(bank.tools(lambda *_: None), thread=thread, principal="mia").call(tool, args)
