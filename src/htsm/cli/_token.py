"""`htsm token`: make, list and revoke the tokens of the HTTP service."""

from argparse import ArgumentParser, Namespace

from htsm.admin import tokens
from htsm.api.actor import context_of
from htsm.cli import output
from htsm.cli.arguments import add_machine, open_machine
from htsm.cli.operating import report_done
from htsm.commands.layout import columns
from htsm.environment.durations import seconds
from htsm.errors import UsageError
from htsm.runtime.runtime import Runtime
from htsm.wire.compiler import timestamp


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("create", "list", "revoke"), help="what to do")
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="whose token it is; to revoke, that or its id"
    )
    parser.add_argument("--role", choices=tokens.ROLES, help="what a new token may do")
    parser.add_argument("--group", action="append", default=[], help="a group of its holder; may be repeated")
    parser.add_argument("--expires", metavar="DURATION", help="how long it lasts, like 12h or 90d")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    add_machine(parser)


def _lasts(expires: str | None) -> float | None:
    try:
        return None if expires is None else seconds(expires)
    except ValueError:
        raise UsageError(f"--expires takes a duration like 12h or 90d, and not {expires!r}.") from None


def _list(runtime: Runtime, arguments: Namespace) -> int:
    found, now = tokens.listed(runtime), runtime.now()
    rows = [
        {"id": it.id, "name": it.name, "role": it.role, "groups": it.groups, "created": timestamp(it.created),
         "expires": it.expires and timestamp(it.expires)}
        for it in found
    ]  # fmt: skip
    lines = [
        (it.id, it.name, it.role, ",".join(it.groups),
         "never" if it.expires is None else "expired" if it.expires <= now else timestamp(it.expires))
        for it in found
    ]  # fmt: skip
    text = columns([("id", "name", "role", "groups", "expires"), *lines]) if found else "There are no tokens."
    return report_done(arguments, text, tokens=rows)


def run(arguments: Namespace) -> int:
    action, name, lasts = arguments.action, arguments.name, _lasts(arguments.expires)
    if (name is None) != (action == "list"):
        raise UsageError(f"htsm token {action} {'takes no' if action == 'list' else 'needs a'} NAME.")
    if action == "create" and not arguments.role:
        raise UsageError("A new token needs --role app, --role operator or --role sender.")
    if action != "create" and (arguments.role or arguments.group or arguments.expires):
        raise UsageError("--role, --group and --expires are for htsm token create.")
    with open_machine(arguments, is_visitor=True) as machine:
        runtime = context_of(machine).runtime
        if action == "list":
            return _list(runtime, arguments)
        if action == "revoke":
            return report_done(arguments, tokens.revoke(runtime, name))
        token = tokens.create(runtime, name, arguments.role, arguments.group, lasts)
        if not arguments.json:
            output.say(token)
            return 0
        return report_done(arguments, f"Made a token for {name}. It cannot be shown again.", token=token)
