"""`matches` gives the verdict of RE2, which Google's implementation of CEL has inside it."""

import random

import pytest

from htsm.environment.expressions.guards import GuardError, allows

MEMBERS = r"""
a b k s z A K S 0 9 _ - - - . ; ^ [ ] : & ~ | é É ß ſ σ ς İ ı 😀 \d \D \s \S \w \W \- \] \\ \_ \n \v \0 \12
\101 \x4b \x{17f} \pL \PL \p{Lu} \p{^Ll} \P{^Nd} \p{Greek} \pC \p{Any} [:alpha:] [:^upper:] [:space:]
[:punct:] a-z A-Z --/
"""
OPERATORS = r"""
* + ? *? +? ?? {2} {0} {1,} {0,2} {2}? | | . . ^ $ \A \z \b \B (?i) (?i) (?s) (?m) (?-i) (?U) (?) (?im-s)
\Qa.\E \Q\E { } {,2} {01}
"""
SLIPS = r"""
( ) [ \ \Q \E \Z \h \1 \8 \e \u0041 \x4 \x{110000} \é \p{Latn} \p{greek} \p{Cn} \p [:nope:] {2,1} {1001} {600}
(?=a) (?<!a) (?>a) (?#a) (?x) (?i-) (?P=n) *+ {e<=1} z-a a-\d
"""
OPENINGS = ["(", "(", "(?:", "(?i:", "(?-i:", "(?ms:", "(?P<n>", "(?<m>"]
LETTERS = "aaabkszAKS09_--.;/X^[]:&~|{}, \n\n\v\réÉßẞſ\u212aσςΣİıi٤😀"


def random_pattern(draws, depth=2):
    def part():
        roll = draws.random()
        if roll < 0.03:
            return draws.choice(SLIPS.split())
        if roll < 0.3:
            return (
                f"[{draws.choice(['', '^'])}{''.join(draws.choices(MEMBERS.split(), k=draws.randint(1, 4)))}]"
            )
        if roll < 0.42 and depth:
            return f"{draws.choice(OPENINGS)}{random_pattern(draws, depth - 1)})"
        return draws.choice((MEMBERS if roll < 0.7 else OPERATORS).split())

    return "".join(part() for _ in range(draws.randint(1, 4)))


def verdict(text, pattern):
    try:
        return allows("self.text.matches(self.pattern)", {"self": {"text": text, "pattern": pattern}})
    except GuardError:
        return "error"


@pytest.fixture(scope="module")
def re2():
    cel = pytest.importorskip("cel_expr_python.cel", reason="it has no wheel for this system")
    program = cel.NewEnv(variables=dict.fromkeys(("text", "pattern"), cel.Type.STRING)).compile(
        "text.matches(pattern)"
    )

    def its_verdict(text, pattern):
        result = program.eval(data={"text": text, "pattern": pattern})
        return result.value() if result.type().name() == "BOOL" else "error"

    return its_verdict


@pytest.mark.parametrize("seed", range(2))
def test_random_patterns_get_the_verdict_of_re2(re2, seed):
    draws, verdicts = random.Random(seed), []
    for _ in range(400):
        pattern = draws.choice(["{}", "{}", "^{}$", "(?i){}"]).format(random_pattern(draws))
        for _ in range(8):
            text = "".join(draws.choices(LETTERS, k=draws.randint(0, 4)))
            verdicts.append(re2(text, pattern))
            assert verdict(text, pattern) == verdicts[-1], (text, pattern)
    assert all(verdicts.count(each) > 300 for each in (True, False, "error"))


@pytest.mark.parametrize(
    ("text", "pattern", "wanted"),
    [
        ("x; ls /Z", r"^[a-z\s-_]+$", False),
        ("x-y _", r"^[a-z\s-_]+$", True),
        ("ss", "(?i)^ß$", False),
        ("B", "a(?i)x|b", True),
        ("a", "a{e<=1}", False),
        ("ab", "a(?=b)", "error"),
        ("aa", r"(a)\1", "error"),
        ("a", r"\C", "error"),
        ("a", "(a{40}){40}", "error"),
        ("a", "(" * 2000 + "a" + ")" * 2000, "error"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_pattern_means_what_it_means_to_re2_or_is_an_error(text, pattern, wanted):
    assert verdict(text, pattern) == wanted
