"""Whose mail is trusted, and where mail for an address goes."""

from htsm.core.registers import ROUTED_MACHINES
from htsm.core.view import View
from htsm.environment.definition import Environment
from htsm.wire.ids import kind_of, matches

NOTIFY = "config.notify:"
"""With a place in that list, it stands for a URL there. It is no address, so no sender or model can name it."""


def is_trusted(environment: Environment, address: str) -> bool:
    trusted = environment.config.trusted
    return address in trusted or any(matches(pattern, address) for pattern in trusted)


def is_known_machine(view: View, address: str) -> bool:
    """Whether it is a machine that the operator has routed, or named in a rule. Anyone can call itself MACHINE#…."""
    known = view.object(address) if kind_of(address) == "MACHINE" else None
    environment = view.environment
    return known is not None and bool(
        known.route
        or view.get(ROUTED_MACHINES(address))
        or address in environment.routes
        or is_rules_recipient(environment, address)
    )


def is_rules_recipient(environment: Environment, id: str) -> bool:
    """Whether a rule spells out an ID in its `to`."""
    transitions = (rule for declared in environment.types.values() for rule in declared.transitions)
    sends = [*(rule.send for rule in transitions), *(rule.send for rule in environment.reactions)]
    return any(template.to == id for templates in sends for template in templates)


def route_of(view: View, to: str, via: str | None) -> str:
    """The target's exact route, else its owner's, else a pattern's, else the outbox.

    Anyone can claim to own an ID, so an untrusted owner's route does not divert a rule's recipient from its pattern.
    """
    if to.startswith(NOTIFY):
        return to
    routes = view.environment.routes
    addresses = (to, via) if via else (to,)
    for address in addresses:
        if address == via and not is_trusted(view.environment, address):
            own = [pattern for pattern in routes if matches(pattern, to) and not matches(pattern, address)]
            if own and is_rules_recipient(view.environment, to):
                return routes[max(own, key=len)]
        known = view.object(address)
        if exact := (known and known.route) or routes.get(address):
            return exact
    for address in addresses:
        if fitting := [pattern for pattern in routes if matches(pattern, address)]:
            return routes[max(fitting, key=len)]
    return view.environment.config.outbox
