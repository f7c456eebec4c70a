"""Who is answered, and how a mesh folder is opened."""

import contextlib
import http.client
import json
import shutil
import socket
import subprocess
import sys
from subprocess import PIPE
from urllib.parse import urlsplit

import pytest

from htsm import HtsmError, Machine, Tick
from htsm.runtime.discovery import Survey
from htsm.web import mesh_folder, progress
from htsm.web.mesh_folder import MeshFolder
from htsm.web.server import Inspector
from tests.support import eventually, htsm, receive, write_environment

MINT = {"line": "/mint NEW_TASK"}


def request(url, path, body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def token(url):
    return url.strip().partition("token=")[2]


def call(url, name, body):
    return json.loads(request(url, f"/api/{name}", body, Authorization=f"Bearer {token(url)}")[2])


def test_nothing_is_answered_without_the_token(desk, url):
    for path in ("/", "/main.js", "/?token=wrong", "/?token=%C3%A9", "/?token=", "/api/pulse"):
        assert request(url, path)[0] == 403
    assert request(url, "/api/run", MINT)[0] == 403
    assert request(url, "/api/run", MINT, Authorization="Bearer wrong")[0] == 403
    assert desk.list("TASK").objects == []
    assert call(url, "run", MINT)["id"] == desk.list("TASK").objects[0].id


def test_a_button_does_nothing_once_the_work_of_its_row_has_ended(desk, url):
    def mint_for(row):
        body = {"command": "mint", "values": {"name": row.pointers[0]}, "row": [row.n, row.mark]}
        return call(url, "run", body).get("code")

    ended, waiting = (desk.pending(desk.send(name, "NOTIFY").n).pending[0] for name in ("THE_CAT", "THE_DOG"))
    desk.deny(ended.n)
    assert (mint_for(ended), mint_for(waiting)) == ("changed", None)
    assert [len(desk.list(kind).objects) for kind in ("CAT", "DOG")] == [0, 1]


def test_the_cookie_opens_the_files_of_the_page_and_not_the_machine(url):
    status, headers, _ = request(url, f"/?token={token(url)}")
    assert (status, headers["Referrer-Policy"]) == (200, "no-referrer")
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    cookie = headers["Set-Cookie"].partition(";")[0]
    assert token(url) not in cookie
    assert request(url, "/main.js", Cookie=cookie)[0] == 200
    assert request(url, "/..%2Fapp.py", Cookie=cookie)[0] == 404
    assert request(url, "/api/run", MINT, Cookie=cookie)[0] == 403
    assert request(url, "/api/pulse", Cookie=cookie)[0] == 405


def test_a_foreign_origin_or_host_is_refused_even_with_the_token(desk, url):
    port = urlsplit(url).port
    origins = ["http://elsewhere.example", "null", "http://127.0.0.1", f"https://127.0.0.1:{port}"]
    hosts = [f"elsewhere.example:{port}", f"127.0.0.1.elsewhere.example:{port}"]
    for header in [*({"Origin": origin} for origin in origins), *({"Host": host} for host in hosts)]:
        assert request(url, "/api/run", MINT, Authorization=f"Bearer {token(url)}", **header)[0] == 403
        status, headers, _ = request(url, f"/?token={token(url)}", **header)
        assert (status, headers["Set-Cookie"]) == (403, None)
    assert desk.list("TASK").objects == []
    assert request(url, f"/?token={token(url)}", Host=f"localhost:{port}")[0] == 200


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[1]",
        b'{"line": "\xff"}',
        {"line": 3},
        {"command": "nope"},
        {"command": "approve", "values": {"n": "x"}},
    ],
)
def test_a_bad_request_is_told_why(url, body):
    answer = call(url, "run", body)
    assert (answer["outcome"], answer["code"]) == ("refused", "usage")


def test_the_port_can_be_chosen_and_a_taken_one_is_explained(tmp_path, start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = htsm("ui", "--port", port, cwd=tmp_path)
    assert refused.returncode == 1
    assert f"Cannot listen on port {port}" in refused.stderr
    url = start("ui", "--port", port, cwd=tmp_path).stdout.readline()
    assert url.startswith(f"http://127.0.0.1:{port}/?token=")
    assert call(url, "pulse", {})["machine"]["entries"] == 1


def test_a_mesh_folder_keeps_few_machines_open_and_starts_none(tmp_path, monkeypatch):
    monkeypatch.setattr(mesh_folder, "MOST_OPEN", 2)
    for n in range(5):
        write_environment(tmp_path / f"m{n}", {"id": f"MACHINE#m{n}"})
        with Machine.open(tmp_path / f"m{n}") as machine:
            receive(machine, f"MACHINE#m{n + 1}", narrative="Hello.")
    write_environment(tmp_path / "new", {})
    (tmp_path / "m2" / ".htsm" / "journal.db").write_bytes(b"")
    opened = []
    with contextlib.closing(MeshFolder(Survey(tmp_path), opened.append)) as folder:
        eventually(lambda: all(each["status"] or each["problem"] for each in folder.overview()["machines"]))
        overview = folder.overview()
        assert sum(machine.status().ok for machine in opened) == 2
        with pytest.raises(HtsmError, match="no such machine"), folder.machine("../m0"):
            pass
    assert [(edge["from"], edge["to"]) for edge in overview["mail"]] == [
        ("m1", "m0"),
        ("m2", "m1"),
        ("m4", "m3"),
        (None, "m4"),
    ]
    problems = {each["folder"]: each["problem"] for each in overview["machines"] if each["problem"]}
    assert "damaged" in problems["m2"] and "not run yet" in problems["new"]
    assert not (tmp_path / "new" / ".htsm").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows removes no file that is open")
def test_a_machine_that_is_removed_and_made_again_is_opened_again(tmp_path):
    with contextlib.closing(MeshFolder(Survey(tmp_path), lambda _: None)) as folder:
        for id in ("MACHINE#first", "MACHINE#second"):
            Machine.open(tmp_path / "desk", id=id).close()
            with folder.machine("desk") as machine:
                assert machine.status().id == id
            shutil.rmtree(tmp_path / "desk")


def test_the_pulse_says_when_the_machine_behind_it_has_stalled(desk, monkeypatch):
    with Inspector(desk) as inspector:
        inspector.progress(Tick())
        assert call(inspector.url, "pulse", {})["stalled"] is None
        inspector.progress(Tick(error="The disk is full."))
        assert call(inspector.url, "pulse", {})["stalled"] == "The disk is full."
        monkeypatch.setattr(progress, "LONGEST_TICK", -1)
        assert "has taken no mail" in call(inspector.url, "pulse", {})["stalled"]


def test_a_write_whose_process_dies_comes_to_wait_in_the_mesh(tmp_path, monkeypatch):
    monkeypatch.setattr(mesh_folder, "is_recent", lambda _: False)
    write_environment(tmp_path / "desk", {"config": {"tools": {"unlisted": "pass"}}})
    script = (
        "import htsm; htsm.Machine.open('desk').gate({'pay': lambda: input('paying\\n')}).call('pay', {})"
    )
    with (
        subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdin=PIPE, stdout=PIPE) as process,
        contextlib.closing(MeshFolder(Survey(tmp_path), lambda _: None)) as folder,
    ):
        process.stdout.readline()
        assert eventually(lambda: folder.overview()["machines"][0]["status"])["waiting"] == 0
        process.kill()
        eventually(lambda: folder.overview()["machines"][0]["status"]["waiting"] == 1)
