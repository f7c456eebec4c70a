"""A model seldom makes its retry in the very same words. This tells what such a retry may have changed.

A *remark* is a text that says why a write is made, or by which a provider tells a repeat. Calls that differ only in
remarks are the same call. Calls that differ in more may still be, and only a person can tell.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from htsm.core.calls.keys import bare_key, folded_key, plain_name
from htsm.core.calls.recognising import words_of
from htsm.wire.message import Fields

_REMARK = re.compile(
    r"(?:reason|note|comment|memo|description|remark|justification|explanation|rationale|why)s?$"
)
_RETRY_KEY = re.compile(r"^idem|idempotenc|^(?:dedupe?|deduplication)(?:key|id)$|^client(?:request)?token$")
_MAY_BE_REMARK = re.compile(
    rf"{_REMARK.pattern}|{_RETRY_KEY.pattern}|^reason|^metadata$|^notify|.message$|^requestid$|^ref(?:erence)?$"
)
_AMOUNT = re.compile(r"amount|^amt$|total|price|cents|^sum$|^value$|qty|quantity|points|^usd$|^eur$")
_MONEY = re.compile(
    r"(?:^|_)(?:refund|reimburse|pay|payment|payout|charge|capture|transfer|wire|credit|debit|withdraw|deposit|tip"
    r"|buy|purchase|sell|checkout|invoice|compensate|coupon|voucher|money|fund|remit|disburse|donate"
    r"|bill|redeem|cashback|rebate|settle|top_?up|gift_?card)s?(?:_|$)|^(?:book|reserve|ship|order|reorder)(?:_|$)"
    r"|^(?:place|submit|create)_\w*(?:order|trade|bid|bet)s?$"
)
_SUM_OF_MONEY = re.compile(r"amount|^amt$|cents$|^usd$|^eur$")
_PROSE = re.compile(r"(?:message|subject|text|label|title|body|content|purpose|summary|narrative|details?)$")
_PARTY = re.compile(
    r"to|from|(?:to|from)?(?:payee|payer|recipient|beneficiary|destination|customer|user|account|iban|card|email|vendor"
    r"|order|invoice)(?:id|number|no)?"
)
_BILL = re.compile(r"(?:order|invoice|bill|booking|reservation|cart)(?:id|number|no)?")
_MEANS = re.compile(
    r"card|method|source|wallet|funding|^(?:from|payer|debit|billing|last4|expir)|^(?:account|payment)(?:id)?$|^cv[vc]$"
)
_NAMES_A_THING = re.compile(r"(?:id|key|name|path|url|file|sku|number)s?$")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?", re.ASCII)
_FIGURE = re.compile(r"[^\d-]{0,12}(\d{1,15}(?:[ ,.']\d{3}){0,4})(?:[.,](\d\d?))?\D{0,12}", re.ASCII)
"""A sum as people write it, such as $1,200.00 or 1.200,00 EUR."""
_SWITCHES = ("True", "False")

Path = tuple[str, ...]


def without_remarks(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_remarks(item) for name, item in value.items() if not _is_remark(name, item)}
    return list(map(without_remarks, value)) if isinstance(value, list) else value


def _is_remark(name: str, item: Any) -> bool:
    name = plain_name(name)
    return isinstance(item, str) and bool(_REMARK.search(name) or _RETRY_KEY.search(name))


def _leaves(value: Any, *path: str) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, *path, plain_name(str(step)))
    elif type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        yield path, Decimal(str(value))
    elif (
        isinstance(value, str) and path and _AMOUNT.search(path[-1]) and (figure := _FIGURE.fullmatch(value))
    ):
        yield path, Decimal(f"{re.sub('[^0-9]', '', figure[1])}.{figure[2] or 0}")
    elif value not in (None, ""):
        yield path, folded_key(value) if isinstance(value, str) else str(value)


def retry_keys(args: Fields) -> dict[Path, Any]:
    return {path: item for path, item in _leaves(args) if path and _RETRY_KEY.search(path[-1])}


def moves_money(tool: str, args: Fields) -> bool:
    """By its name, or by an argument such as `amount`."""
    return bool(_MONEY.search(words_of(tool))) or any(
        isinstance(item, Decimal) and path and _SUM_OF_MONEY.search(path[-1]) for path, item in _leaves(args)
    )


def changes_only_words(args: Fields, earlier: Fields, is_money: bool) -> bool:
    """For writes that name no object, where any value may be the payee. Options and remarks may come and go."""
    now, before = _values(args), _values(earlier)
    shared = _shared(now, before)
    changed = {path for path in shared if now[path] != before[path]}

    def is_wording(path: Path) -> bool:
        is_respelt = [*map(bare_key, map(str, now[path]))] == [*map(bare_key, map(str, before[path]))]
        is_respelt &= any(isinstance(each, str) for each in (*now[path], *before[path]))
        fewer, more = sorted((_words(now[path]), _words(before[path])), key=len)
        return (
            is_respelt
            or (is_money and fewer < more)  # As "Acme" is for "Acme Ltd".
            or bool(path and _PROSE.search(path[-1]))
            or all(
                isinstance(each, str)
                and (" " in each or each in _SWITCHES or (is_money and _MOMENT.match(each)))
                for each in (*now[path], *before[path])
            )
        )

    is_switch = (str(now[path][0]) in _SWITCHES for path in shared - changed)
    return not all(is_switch) and all(map(is_wording, changed))


def changes_little(args: Fields, earlier: Fields, is_money: bool, is_unanswered: bool) -> bool:
    """One value, as a retry with another card or priority does; or anything but the parties of a payment.

    After an error, another sum is a correction. Unless money moves, so is any other value,
    and a call about someone or something else is another write.
    """
    now, before = _values(args), _values(earlier)
    shared = _shared(now, before)
    changed = [path for path in shared if now[path] != before[path]]
    parties = {path for path in shared if path and _PARTY.fullmatch(path[-1])}
    if is_money and is_unanswered and parties and parties.isdisjoint(changed):
        return True
    if len(changed) != 1:
        return False
    if len(shared) == 1:  # Such as a query, of which most words must be the same.
        words, earlier_words = _words(now[changed[0]]), _words(before[changed[0]])
        return words == earlier_words or (
            is_unanswered and len(words & earlier_words) > 0.7 * len(words | earlier_words)
        )
    name = "".join(changed[0][-1:])
    if is_money:
        return is_unanswered or not _AMOUNT.search(name)
    names_another = _PARTY.fullmatch(name) or _NAMES_A_THING.search(name)
    return is_unanswered and not (names_another and _are_unlike(now[changed[0]], before[changed[0]]))


def _shared(now: dict[Path, list[Any]], before: dict[Path, list[Any]]) -> set[Path]:
    return {path for path in now.keys() & before.keys() if not any(map(_MAY_BE_REMARK.search, path))}


def may_be_reworded(args: Fields, earlier: Fields, keys: set[str], may_be_corrected: bool) -> bool:
    """For two writes of one tool that share an object. `keys` are the folded keys.

    Another total makes another write. If the call `may_be_corrected`, so does any other new value for an argument,
    unless an equal amount or its being a remark leaves that open.
    """
    now, before = _values(args), _values(earlier)
    shared = _shared(now, before)
    changed = {path for path in shared if now[path] != before[path]}
    numbers = {
        path
        for path in shared
        if all(isinstance(each, Decimal) and str(each) not in keys for each in (*now[path], *before[path]))
    }
    amounts = {path for path in numbers if any(map(_AMOUNT.search, path))}
    totals = {path for path in amounts if len(path) == min(map(len, amounts))}
    if totals and all(sum(now[path]) != sum(before[path]) for path in totals):
        return False
    return not (may_be_corrected and changed) or bool(totals or numbers - changed)


def sums_in(args: Fields) -> set[Decimal]:
    return {
        item
        for path, item in _leaves(args)
        if path and _AMOUNT.search(path[-1]) and isinstance(item, Decimal)
    }


def pays_the_same(args: Fields, earlier: Fields) -> bool:
    """Whoever is named as the payee, since "Acme" may be "ACME Ltd" or "vendor 17"."""
    amounts = (
        item
        for each in (args, earlier)
        for path, item in _leaves(each)
        if path and _SUM_OF_MONEY.search(path[-1])
    )
    is_unreadable = any(isinstance(each, str) and each not in _SWITCHES for each in amounts)
    return is_unreadable or (bool(sums := sums_in(args)) and sums == sums_in(earlier))


def pays_for_the_same(args: Fields, earlier: Fields, is_in_doubt: bool) -> bool:
    """Whether it is for the same bill, or the same sum for the same payee, by whatever means.

    A tool's answers may all be unclear. So unless the earlier `is_in_doubt`, any other key makes another payment.
    """
    now, before = _values(args), _values(earlier)
    shared = {path for path in _shared(now, before) if path}
    changed = {path for path in shared if now[path] != before[path]}
    means = {path for path in shared if _MEANS.search(path[-1])}
    bills = {path for path in shared if _BILL.fullmatch(path[-1])}
    payees = {path for path in shared - means - bills if _PARTY.fullmatch(path[-1])}
    if bills & changed or any(_are_unlike(now[path], before[path]) for path in payees):
        return False
    if is_in_doubt and (bills or (payees and pays_the_same(args, earlier))):
        return True
    return bool(changed & means) and changed < shared and changed <= means | payees


def _are_unlike(one: list[Any], other: list[Any]) -> bool:
    """As "Acme" and "Acme Ltd" are not."""
    fewer, more = sorted((_words(one), _words(other)), key=len)
    return not fewer <= more


def shares_a_line(args: Fields, earlier: Fields, with_plain_items: bool) -> bool:
    """For a batch, which may have been carried out in part. Its retry may drop lines, or make one by itself."""
    lines = [without_remarks(line) for line in _lines(earlier) if with_plain_items or isinstance(line, dict)]
    sums = {each for line in lines if isinstance(line, dict) for each in sums_in(line)}
    return any(without_remarks(line) in lines for line in _lines(args)) or not sums.isdisjoint(sums_in(args))


def _lines(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [line for item in value.values() for line in _lines(item)]
    return value if isinstance(value, list) else []


def _words(values: list[Any]) -> set[str]:
    return {word for each in values for word in re.findall(r"[^\W_]+", str(each).partition("@")[0])}


def may_have_same_parties(args: Fields, earlier: Fields) -> bool:
    """Whether each argument that is named for a payee or a payer has a word in common with the earlier one."""
    now, before = _values(args), _values(earlier)
    parties = (path for path in _shared(now, before) if path and _PARTY.fullmatch(path[-1]))
    return not any(_words(now[path]).isdisjoint(_words(before[path])) for path in parties)


def may_have_same_sum(tool: str, args: Fields, earlier: Fields) -> bool:
    """For writes of different tools, whose arguments may have other names and units. Either may imply its sum."""
    now, before = sums_in(args), sums_in(earlier)
    if not now:
        return not words_of(tool).startswith("ship")
    return not before or any(one in (other, other * 100, other / 100) for one in now for other in before)


def _values(args: Fields) -> dict[Path, list[Any]]:
    """By their names, with the items of a list together and in one order."""
    values = defaultdict[Path, list[Any]](list)
    for path, item in sorted(_leaves(args), key=lambda leaf: str(leaf[1])):
        values[tuple(step for step in path if not step.isdecimal())].append(item)
    return values
