import json
import random

import pytest

from htsm.shell.effects import effects_of
from htsm.shell.manifests import listed
from tests.support import ROOT


def effects(line):
    return effects_of(line, "/p", "/p")


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("cd a && echo x > b", ["/p/a/b"]),
        ("(cd a); echo x > b", ["/p/b"]),
        ("cd a | cat; touch b", ["/p/b"]),
        ('d=/q; echo x >> "$d/b" 2>&1', ["/q/b"]),
        ("for f in a b; do touch $f.txt; done", ["/p/a.txt", "/p/b.txt"]),
        ("cat <<EOF | tee a\nx > b\nEOF", ["/p/a"]),
        ("python - <<'END' 2>&1 | tail\np = 'a'\nopen(p, 'w')\nEND", ["/p/a"]),
        ("cat <<'END' > a; touch b\nx > c\nEND", ["/p/a", "/p/b"]),
        ("cat <<END | sh\ntouch a\nEND", ["/p/a"]),
        ("echo a b | xargs -I{} touch {}.txt", ["/p/a.txt", "/p/b.txt"]),
        ("trap 'touch a' EXIT", ["/p/a"]),
        ("cp -t /q a/b c", ["/q/b", "/q/c"]),
        ("sed -e s/a/b/ a > /dev/null", []),
    ],
)
def test_a_write_is_found_where_the_shell_would_make_it(line, written):
    assert [path.replace("\\", "/") for path in effects(line).written] == written
    assert not effects(line).is_opaque


@pytest.mark.parametrize(
    ("line", "packages"),
    [
        ("python3.12 -m pip install -i https://example.com 'a[x]>=1' -r b.txt ./c", ["a"]),
        ("npm i @a/b@2 c@npm:d", ["@a/b", "d"]),
        ("uvx --from a b c", ["a"]),
        ("cargo +nightly add a@1 -F b", ["a"]),
    ],
)
def test_a_package_is_named_without_its_version(line, packages):
    assert effects(line).packages == packages


def test_only_a_manifests_dependencies_count_as_listed(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\nkeywords = ["dates"]\ndependencies = ["A_b>=1"]\n')
    (tmp_path / "package.json").write_text("{ not JSON")
    (tmp_path / "go.sum").write_text("example.com/a/b v1.0.0 h1:x\n")
    asked = ["dates", "a-b", "example.com/a/b/cmd", "example.com/a"]
    assert listed(asked, str(tmp_path)) == ["a-b", "example.com/a/b/cmd"]


@pytest.mark.parametrize(
    "line", ["echo 'a", "if x; then", "$(" * 3000, "( " * 3000 + "a" + " )" * 3000], ids=len
)
def test_a_line_that_cannot_be_followed_is_opaque(line):
    assert effects(line).is_opaque


def test_no_mangled_line_crashes():
    rows = (ROOT / "benchmarks/shell_lines/first.jsonl").read_text(encoding="utf-8").splitlines()
    lines, chance = [json.loads(row)["line"] for row in rows], random.Random(1)
    pieces = [*"'\"`$(){}<>|&;\\\n\0é", " '' ", " - ", " -- "]
    opaque = 0
    for _ in range(5000):
        line = chance.choice(lines)
        at = chance.randrange(len(line))
        opaque += effects(
            line[:at] + chance.choice(pieces) + line[at + chance.choice([0, 3, 99]) :]
        ).is_opaque
    assert 0 < opaque < 5000
