"""Where mail for an address goes."""

from htsm.core.view import View
from htsm.wire.ids import matches


def route_of(view: View, to: str, via: str | None) -> str:
    """The target's exact route, else its owner's, else a pattern's, else the outbox."""
    routes = view.environment.routes
    addresses = (to, via) if via else (to,)
    for address in addresses:
        known = view.object(address)
        if exact := (known and known.route) or routes.get(address):
            return exact
    for address in addresses:
        if fitting := [pattern for pattern in routes if matches(pattern, address)]:
            return routes[max(fitting, key=len)]
    return view.environment.config.outbox
