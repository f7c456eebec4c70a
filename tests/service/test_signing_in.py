"""The browser knows the service only as https://desk.test, which is a TLS proxy on loopback."""

import asyncio
import contextlib
import json
import shutil
import ssl
import subprocess

import pytest
from anyio.from_thread import start_blocking_portal

import htsm
from htsm.admin import tokens
from tests.service.desk import RULES, refund
from tests.support import eventually, missing, needs
from tests.web.conftest import FLAGS


@pytest.fixture
def proxy(tmp_path, stack):
    """Gives its port, and takes the service's as `proxy.to`."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=desk.test -addext subjectAltName=DNS:desk.test,IP:127.0.0.1"
    subprocess.run([needs("openssl"), *make.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        upstream = await asyncio.open_connection("127.0.0.1", int(server.to.rpartition(":")[2]))
        await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))

    portal = stack.enter_context(start_blocking_portal())
    server = portal.call(lambda: asyncio.start_server(relay, "127.0.0.1", 0, ssl=tls))
    stack.callback(portal.call, server.close)
    server.port, server.certificate = server.sockets[0].getsockname()[1], certificate
    return server


def test_connect_checks_the_certificate(desk, proxy):
    proxy.to, url, token = desk.url, f"https://127.0.0.1:{proxy.port}", desk.tokens["operator"]
    assert "certificate" in htsm.connect(url, token=token).status().text
    with htsm.connect(url, token=token, tls=ssl.create_default_context(cafile=proxy.certificate)) as dana:
        assert dana.status().ok and dana.status().id == "MACHINE#desk01"


def test_an_operator_follows_a_link_signs_in_and_approves(serve, proxy, stand_in, stack):
    from playwright.sync_api import expect, sync_playwright

    program = (
        shutil.which("chromium") or shutil.which("google-chrome") or missing("Chromium is not installed")
    )
    chat = stand_in()
    config = {"url": f"https://desk.test:{proxy.port}", "notify": chat.url.replace("http", "json")}
    desk = serve(RULES | {"config": config})
    proxy.to, gate = desk.url, desk.connect().gate([refund], thread="chat")
    first, second = (gate.call("refund", {"order": order, "amount": 150}).n for order in ("o1", "o2"))
    eventually(lambda: len(chat.received) == 2)
    link = json.loads(chat.received[1].body)["message"].split()[-1]

    expect.set_options(timeout=30_000)
    flags = [*FLAGS, "--host-resolver-rules=MAP desk.test 127.0.0.1", "--no-proxy-server"]
    browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=program, args=flags)
    page, errors = browser.new_context(ignore_https_errors=True).new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def sign_in(token):
        page.get_by_label("Your operator's token").fill(token)
        page.get_by_role("button", name="Sign in").click()

    page.goto(link)
    sign_in(desk.tokens["app"])
    expect(page.get_by_role("alert")).to_contain_text("This is for the role operator")
    sign_in(desk.tokens["operator"])
    expect(page.get_by_text(f"Only No. {second} is shown.")).to_be_visible()
    (cookie,) = page.context.cookies()
    assert page.url == link and cookie["secure"] and cookie["httpOnly"] and "htsm_" not in cookie["value"]
    page.get_by_role("button", name="Approve", exact=True).click()
    eventually(
        lambda: page.wait_for_timeout(20) or [it.n for it in desk.machine.pending().pending] == [first]
    )
    assert desk.machine.log(limit=1).entries[0].by == "dana"

    page.get_by_role("button", name="Sign out dana").click()
    sign_in(desk.tokens["operator"])
    expect(page.get_by_role("button", name="Sign out dana")).to_be_visible()
    tokens.revoke(desk.runtime, "dana")
    expect(page.get_by_role("heading", name="Sign in to the inspector")).to_be_visible()
    assert errors == []
