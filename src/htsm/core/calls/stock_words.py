"""The words that may be shown to any thread, since they name nobody. Any other word may be somebody's data."""

import re

OF_AN_ERROR = frozenset(
    """a an the of for to in on at by with and or is are was be been has have does did do not no
    none nothing such that this it there your any you error exception fail failure found find exist match
    result record row data item unknown invalid bad missing require must should cannot can
    could unable please try again later too many much short long empty request query search argument
    parameter value format id key order customer user account tool call execute occur
    something went wrong internal server service unavailable time out timeout connection
    refuse reset lost rate limit exceed deny denied forbidden unauthorized permission access
    http status code gateway database busy temporary temporarily partial message detail reason type
    answer respond response read reach upstream peer remote network socket close abort interrupt
    retry after second minute ms s t don didn doesn isn wasn couldn sorry ok success successful
    mcp api json sql url path table field expect provide valid allow least most than character""".split()  # noqa: SIM905
)
"""Enough to say that a read has failed, and too few to tell of anything that it has found."""

OF_A_WRITE = OF_AN_ERROR | frozenset(
    """about accept acknowledge action active actual add additional address adjust administrator agent all already also
    alternative always am amount another appear applicable applied apply approval approve archive as ask assign
    attach attempt authentication authorise authorization authorize automatic available await back balance bank because
    before begin begun being below above between block body book both bought business but buy cancel cancellation
    capacity capture card cart case cash category cause cent change channel charge check checkout choice choose claim
    clear client comment commit complete completion confirm confirmation conflict contact contain content continue
    copy correct cost count coupon create credential credit currency current daily date day deadline debit decide
    decision decline default delay delete deliver delivery deposit description destination difference different
    disable disburse discard discount dispatch document dollar done down download draft due duplicate during each
    edit either eligible email enable end enough ensure enter entry escalate eur euro even event every exchange
    exit expire export false fee fetch few file final finish first follow from fulfill full fund further gbp get gift
    give given go going gone got greater had half hand handoff happen held help here high hold hour how however human
    i idempotency if ignore import include incomplete incorrect increase info information initiate input instead
    insufficient into invoice issue its job just keep kept kind last late leave left less let level line link list
    load lock log login look low made mail make manual max maximum may me merge method might min minimum modified
    modify money month more move my name necessary need negative neither never new next non nor note notification
    notified notify now null number object off offer okay old once one only open operation operator option original
    other otherwise our outcome output over own owner page paid part pass password pause pay payee payload payment
    payout pending per percent perform period person phone pin place plan point policy positive possible post prepare
    previous price proceed process product progress provider purchase put quantity question queue quota ready reason
    receipt receive recent recipient ref reference refund register reimburse reject release remain remove reopen
    repeat replace replied reply report reschedule reservation reserve resolve resource restore resume return
    reverse review run same save say schedule seat see select send sent session set settle ship shipment shop since size
    skip slot sms so sold some soon source specified start state step still stock stop store subject submit
    subscription succeed sum support sure system take taken target task tax team test text thank their them then
    these they those through ticket tip title today token total transaction transfer true twice two unchanged under
    undo unexpected unfortunately unit unless unsuccessful unsupported until up update upload us usd use verification
    verified verify version via void voucher wait want warning way we week were what when where whether which while
    who why will window wire withdraw withdrawn within without won work would write written yes yet zero
    array assertion bool boolean decimal dict dictionary digit equal extra fit float instance int integer keyword larger
    length multiple nested parse pattern permit permitted properties property round schema smaller spelt str string
    union unique validation carrier courier manager said parcel odd belong invoke datetime uuid fractional
    finite future past timezone validate validator year separator range outside pydantic tuple literal
    kwargs fix params""".split()  # noqa: SIM905
)
"""Those for how a write went, for its questions and for its progress."""

_ENDING = re.compile(r"(?:s|es|d|ed|ing|ly)$")


def is_among(word: str, words: frozenset[str] | set[str]) -> bool:
    """For a word in lower case, with or without an ending."""
    if word in words:
        return True
    stems = (word[:-cut] for cut in (1, 2, 3) if _ENDING.fullmatch(word[-cut:]) and len(word) - cut > 2)
    return any(
        stem in words or f"{stem}e" in words or (stem[-1] == stem[-2] and stem[:-1] in words)
        for stem in stems
    )
