import operator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm.environment.expressions.guards import GuardError, allows, check_guard


def scope(**fields):
    return {
        "self": {"id": "REFUND#k3x9qa", "status": "REQUESTED", **fields},
        "action": {"verb": "APPROVE", "target": "REFUND#k3x9qa", "fields": {}, "narrative": "Please."},
        "before": {},
        "sender": "CUSTOMER#Zv82q9",
        "role": "sender",
        "machine": "MACHINE#desk01",
    }


@pytest.mark.parametrize("amount", [40, 40.0])
@pytest.mark.parametrize(
    "guard",
    [
        "self.amount == 40 && self.amount == 40.0 && self.amount == 4e1 && self.amount == 0x28",
        "self.amount < 40.5 && self.amount >= 40u",
        "self.amount + 1 == 41 && self.amount - 0.5 == 39.5",
        "self.amount * 0.5 == 20",
        "self.amount / 16 == 2.5",
        "self.amount % 7 == 5 && -self.amount % 7 == -5 && self.amount % 1.5 == 1",
        "self.amount in [1.5, 40.0] && self.amount in [40] && !(self.amount in [40.5])",
        "[7, 8][self.amount - 39] == 8 && [7, 8][1.0] == 8",
        "{40: 'a'}[self.amount] == 'a'",
        "size(self.items) / 2 == 1.5 && size(self.items) > 2.5 && self.items.size() == 3.0",
        "self.items == [40, 1.5, {'n': 40.0}] && self.items[2].n + 0.5 == 40.5",
        "[1, 2.5].all(x, x * 2 + self.amount > 41)",
        "string(self.amount) == '40' && double(self.amount) + 1 == 41 && int(self.amount / 3) == 13",
        "(self.amount > 1 ? self.amount / 80 : 1) * 2 == 1",
        "double(self.amount) == int(self.amount) && double(self.amount) > size(self.items)",
        "sum([self.amount, 0.1, 0.2]) == 40.3 && sum([]) == 0",
        "math.round(self.amount) == size(self.items) + 37 && math.ceil(self.amount / 3) == 14",
        "[self.amount, 1.5, 3].sort() == [1.5, 3, 40] && [2.5, self.amount].sortBy(x, -x)[0] == 40",
        "self.?amount.orValue(0) + self.?nothing.orValue(1) == 41 && self[?'amount'].hasValue()",
        "cel.bind(half, self.amount / 80, half + half == 1) && lists.range(self.amount).size() == 40",
        "2 + self.amount * 2 - -1 == 83 && (2 + self.amount) * 2 == 84",
    ],
)
def test_whole_and_decimal_numbers_behave_alike(guard, amount):
    assert allows(guard, scope(amount=amount, items=[amount, 1.5, {"n": amount}]))
    assert not allows(f"!({guard})", scope(amount=amount, items=[amount, 1.5, {"n": amount}]))


@pytest.mark.parametrize(
    "guard",
    [
        "0.1 + 0.2 == 0.3 && 19.99 * 3 == 59.97",
        "sender + '/' + role == 'CUSTOMER#Zv82q9/sender' && machine.startsWith('MACHINE#')",
        "'1 + 2.0'.size() == 7 && r'\\d'.size() == 2 && '''a'+1.0'''.size() == 6 && 'a\\'+1'.size() == 4",
        "[1] + [2.0] == [1, 2] // 1 + (\n",
        "sender.matches('^[A-Z]+#') && sender.matches('[' + 'A-Z]')",
        "action.narrative.lowerAscii().contains('please')",
        "!has(self.amount) && !('amount' in self) && self['status'] == 'REQUESTED'",
        "timestamp('2026-01-01T00:00:00Z') + duration('24h') == timestamp('2026-01-02T00:00:00Z')",
        "timestamp('2026-01-01T03:00:00Z').getHours() / 2 == 1.5",
        "(timestamp(9) - timestamp(2)) - (timestamp(5) - timestamp(1)) == duration('3s')",
        "[timestamp(9), timestamp(4)].all(t, [t].all(u, t - u + (u - t) == duration('0s')))",
        "[timestamp(1)] + [timestamp(2)] == [timestamp(1), timestamp(2)] && b'a' + b'b' == b'ab'",
        "string(1234567.5) == '1234567.5' && string(0.00001) == '0.00001' && string(double(100)) == '100'",
        "string(true) == 'true' && string(timestamp(0)) == '1970-01-01T00:00:00Z' && string('a') == 'a'",
        "(" * 9 + "size(role) + size(role)" + ") + size(role)" * 9 + " == 66",
    ],
)
def test_the_rest_of_cel_works(guard):
    assert allows(guard, scope())


SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
NUMBERS = st.integers(1, 999).flatmap(lambda n: st.sampled_from([f"{n}", f"{n}.0", f"-{n}", f"{n}.25"]))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(NUMBERS, st.lists(st.tuples(st.sampled_from(list(SIGNS)), NUMBERS), min_size=1, max_size=4))
def test_arithmetic_agrees_with_exact_fractions(first, rest):
    exact = eval(f"F('{first}')" + "".join(f"{sign}F('{n}')" for sign, n in rest), {"F": Fraction})
    guard = first + "".join(f"{sign}{n}" for sign, n in rest)
    assert allows(f"{guard} == self.result", scope(result=float(exact)))


def test_large_integers_stay_exact():
    assert not allows("self.n <= 9007199254740992.0", scope(n=2**53 + 1))
    assert not allows("self.n == self.m || self.n in [self.m]", scope(n=2**53 + 1, m=float(2**53)))
    assert allows("self.n + 1 > self.n && self.n / 1 == self.n", scope(n=2**62 + 1))


@pytest.mark.parametrize("amount", [2**63, 2**64 + 1, -(2**63) - 1, 10**400, 1e300])
def test_a_number_that_cel_cannot_hold_is_an_error_only_where_it_is_read(amount):
    with pytest.raises(GuardError, match=r"self\.amount: .*too large"):
        allows("self.amount <= 100", scope(amount=amount))
    assert allows("self.other == 1", scope(amount=amount, other=1))


def test_text_after_a_null_character_cannot_pass_for_other_text():
    with pytest.raises(GuardError, match=r"U\+0000"):
        allows("self.email.endsWith('@example.org')", scope(email="a@example.org\0@elsewhere.test"))


@pytest.mark.parametrize(
    ("guard", "cause"),
    [
        ("self.missing <= 100", "self.missing is not set"),
        ("!(action.fields.reason == '')", "action.fields.reason is not set"),
        ("self.amount + self.missing > 0", "self.missing is not set"),
        ("self.amount", "gives number, not true or false"),
        ("self.status < 100", "< does not apply to string and number"),
        ("self.status * 2 == 1", "* does not apply to a string and a number"),
        ("true + 1 == 2", "+ does not apply to a boolean and a number"),
        ("self.amount / 0 > 1", "division by zero"),
        ("self.amount * 9000000000000000000 < 100", "too large"),
        ("self.amount <", "not CEL"),
        ("sum([1, 'a']) > 0", "sum() adds numbers"),
        ("lists.range(10001).all(n, n >= 0)", "more than 10,000 turns"),
        ("timestamp('2030-01-31') > timestamp(0)", "a date, a time and a zone"),
    ],
)
def test_a_guard_that_errs_names_its_cause(guard, cause):
    with pytest.raises(GuardError) as caught:
        allows(guard, scope(amount=40))
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("guard", "advice"),
    [
        ("", "empty"),
        ("self.amount = 1", "column 13: unexpected token after expression; compare with =="),
        ("self.a and self.b", "&&"),
        ("amount < 1", "self.amount"),
        ("self.status == DONE", "'DONE'"),
        ("self.ok == True", "write true"),
        ("len(self.items) > 1", "no function len()"),
        ("sender == CUSTOMER#x", "put an ID in quotes"),
        ("self.a == “x”", "straight quotes"),
        ("sender", "not true or false"),
        ("self.amount + 1", "not true or false"),
        ("100", "not true or false"),
        ("sender.matches('(')", "regular expression"),
        ("self.a < 1e30", "too large"),
        ("self.a == 'x\0y'", "U+0000"),
        ("(" * 500 + "true" + ")" * 500, "recursion limit"),
        ("true || " * 999 + "true", "longer than"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_checking_says_how_to_mend_a_guard(guard, advice):
    assert advice in check_guard(guard)


PIECES = [
    *"()[]{}.,:?+-*/%!<'\"\\`\n ",
    "self.a",
    "self",
    "in",
    "1",
    "2.5",
    "==",
    "&&",
    "'s'",
    "size",
    "//",
    "é",
]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_text_gives_a_boolean_or_a_guard_error(guard):
    try:
        assert allows(guard, scope(a=1)) in (True, False)
        assert check_guard(guard) is None
    except GuardError as error:
        assert str(error) and "\n" not in str(error)


def test_threads_share_guards():
    def ask(n):
        return allows(f"self.n + 0.5 > {n % 7} * 100", scope(n=n))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(800))) == [n + 0.5 > n % 7 * 100 for n in range(800)]


@pytest.mark.parametrize(
    ("guard", "limit"),
    [
        ("lists.range(10001).all(n, true)", "turns"),
        ("self.text.replace('a', self.text) == ''", "characters"),
        ("self.text.matches('^(a|aa)+$|(?:a{1,9}){1,99}b')", "a second"),
    ],
)
def test_a_guard_that_passes_a_limit_is_not_excused_by_its_other_half(guard, limit):
    with pytest.raises(GuardError, match=limit):
        allows(f"{guard} || true", scope(text="a" * 9000 + "!"))


def test_the_end_of_a_pattern_is_the_end_of_the_text():
    assert not allows("self.code.matches('^[a-z]+$')", scope(code="abc\n"))
    assert not allows(r"self.code.matches('^\\d+$')", scope(code="٤٢"))
