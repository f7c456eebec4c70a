"""Takes one step of the protocol in a process of its own. `python -m tests.gate.remote HOME`, with JSON in and out."""

import json
import subprocess
import sys

import msgspec

from htsm import HtsmError, Machine
from htsm.api.actor import context_of
from htsm.core.inputs import Reply
from htsm.gate.protocol import Found, Proposal, Protocol
from tests.support import ROOT


def take(machine, name, proposal, **arguments):
    protocol = Protocol(context_of(machine).runtime, msgspec.convert(proposal, Proposal))
    types = {"reply": Reply, "found": list[Found]}
    arguments = {
        key: msgspec.convert(value, types[key]) if key in types else value for key, value in arguments.items()
    }
    try:
        return json.loads(msgspec.json.encode(getattr(protocol, name)(**arguments)))
    except HtsmError as error:
        return {"error": error.code}


def take_elsewhere(machine, name, proposal, **arguments):
    command = [sys.executable, "-m", "tests.gate.remote", str(machine.home)]
    step = json.dumps({"name": name, "proposal": proposal} | arguments)
    return json.loads(
        subprocess.run(command, input=step, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    )


if __name__ == "__main__":
    with Machine.open(sys.argv[1]) as opened:
        print(json.dumps(take(opened, **json.load(sys.stdin))))
