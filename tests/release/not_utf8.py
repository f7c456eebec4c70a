"""A machine whose mail, environment file and surfaces are not in UTF-8."""

import json

from htsm import FakeClock, Machine
from tests.release.story import START
from tests.support import message

_ENVIRONMENT = {
    "id": "MACHINE#cafe",
    "inventory": {"TASK#menu": {"title": "Crème brûlée"}},
    "config": {"settle": 0, "model": {"instructions": "Réponds en français."}},
}
_SURFACES = {
    "state/map.yaml": "objective: Ouvrir le café\nconstraints:\n  - Moins de 5 € par thé\n"
    "active_subgoals:\n  - Écrire le menu\ncurrent_status:\n  next_action: Goûter la crème\n",
    "state/scratch.md": "- La pâte est prête\n",
    "notes/implementation-plan.md": "- [ ] Acheter du café\n",
    "notes/current-system-map.md": "- La caisse est décrite dans `state/map.yaml`\n",
}
_MAIL = [
    ("cp1252", 'UPDATE CUSTOMER#a : name = "Zoë"', "Un café à 3 €, “merci”."),
    # The release reads the first of these as Windows-1252, and rejects the second.
    ("cp1250", 'UPDATE CUSTOMER#b : name = "Dvořák"', "Pan Dvořák volal."),
    ("cp1250", 'UPDATE CUSTOMER#c : name = "Wałęsa"', "Zażółć gęślą jaźń."),
    ("utf-16", 'UPDATE CUSTOMER#d : name = "Łucja"', "Grüße mit Marke."),
    ("utf-16-le", 'UPDATE CUSTOMER#e : name = "Søren"', "Grüße ohne Marke."),
    ("utf-16-be", 'UPDATE CUSTOMER#f : name = "Иван"', "Grüße von hinten."),
    ("utf-32", 'UPDATE CUSTOMER#g : name = "José"', "Grüße in voller Breite."),
    ("cp1252", 'UPDATE THE_ORDER : dish = "pâté"', "Où est le pâté?"),
]
REPEATED = message("ENVIRONMENT", _MAIL[0][1], narrative=_MAIL[0][2], id="m0")
"""The first message, which is a duplicate in any encoding."""


def live(folder):
    home = folder / "desk"
    files = _SURFACES | {"state-machine-environment.json": json.dumps(_ENVIRONMENT, ensure_ascii=False)}
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.replace("\n", "\r\n").encode("cp1252"))
    with Machine.open(home, clock=FakeClock(START)) as machine:
        machine.tick()
        for n, (encoding, action, narrative) in enumerate(_MAIL):
            text = message("ENVIRONMENT", action, narrative=narrative, id=f"m{n}")
            (home / ".letter").write_bytes(text.encode(encoding))
            (home / ".letter").rename(home / "inbox" / f"{n}.md")
            machine.tick()
        machine.send("CUSTOMER#a", "NOTIFY", "Voilà.", reply_to="m0")
