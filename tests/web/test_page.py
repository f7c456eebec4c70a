"""The page, in a real browser."""

import contextlib
import json
import re
import signal
import sys
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from htsm.runtime.discovery import Survey
from htsm.web.mesh_folder import MeshFolder
from htsm.web.server import Inspector
from tests.support import drop, htsm, message, receive, write_environment
from tests.web.desk import environment, fill, prune, wait_to_continue
from tests.web.pages import button, item, overlapping, region

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def test_dropped_mail_arrives_and_minting_from_the_page_releases_it(tmp_path, start, visit):
    write_environment(tmp_path, {})
    process = start("ui", cwd=tmp_path)
    page = visit(process.stdout.readline())
    expect(region(page, "Waiting for you")).to_contain_text("Nothing waits")
    page.get_by_label("Command").fill("/half typed")

    drop(
        tmp_path,
        message("CUSTOMER#ann", 'UPDATE THE_TICKET : title = "Printer"', narrative="See THE_TICKET soon."),
    )
    held = item(page, "THE_TICKET is not known")
    expect(held).to_contain_text("See THE_TICKET soon.")
    expect(page.get_by_label("Command")).to_be_focused()
    expect(page.get_by_label("Command")).to_have_value("/half typed")

    button(held, "Mint").dblclick()
    expect(held.locator(".ending")).to_contain_text("Minted THE_TICKET")
    expect(page.get_by_role("status")).to_contain_text("Released 1")
    expect(region(page, "Inventory").locator(".row")).to_have_text([re.compile("TICKET#.*Printer")])

    process.terminate()
    assert process.wait() == 0
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_an_object_shows_its_state_and_the_message_behind_a_field_at_any_entry(desk, url, visit):
    refund = fill(desk)["ann"]
    page = visit(url)
    region(page, "Inventory").get_by_role("link", name=refund).click()
    lit = page.locator(".node[aria-current]")
    expect(lit).to_have_text("PAID")
    page.locator(".field", has_text="amount").get_by_role("button").click()
    expect(page.locator(".behind")).to_contain_text("The mug arrived in two pieces.")
    expect(region(page, "Examples")).to_contain_text("Order K-204 came broken.")
    expect(region(page, "Lookalikes").locator(".row", has_text="spare part")).to_contain_text("the stool")

    page.get_by_role("slider").fill(str(desk.log(refund).entries[0].n))
    expect(lit).to_have_text("REQUESTED")
    expect(region(page, "Fields")).not_to_contain_text("R-2291")
    page.get_by_role("link", name="Overview").click()
    expect(region(page, "Inventory").locator(".row")).to_have_text([re.compile(f"{refund}REQUESTED")])
    expect(region(page, "Concepts").locator(".row")).to_have_text([re.compile("THE_REFUND")])
    page.get_by_role("link", name="Back to now").click()
    expect(region(page, "Inventory").locator(".row")).to_have_count(3)


def test_memories_and_the_timeline_are_searched_and_paged(desk, url, visit):
    with desk.batch():
        for n in range(30):
            desk.mint("NEW_TASK", {"title": f"job-{n:02}"}, new=True)
        desk.acting("model").concept("the ledger")
    page = visit(url)
    inventory = region(page, "Inventory")
    for word, first in [("Older", "job-17"), ("Older", "job-05"), ("Newer", "job-17")]:
        button(inventory, word).click()
        expect(inventory.locator(".row").first).to_contain_text(first)
    page.get_by_label("Search IDs").fill("JOB-2")
    expect(inventory.locator(".row")).to_have_count(10)
    expect(region(page, "Concepts")).to_contain_text("Nothing matches")

    page.get_by_role("link", name="Timeline").click()
    page.get_by_role("slider").fill("3")
    expect(page.locator(".entry[aria-current] .n")).to_have_text("3")
    expect(region(page, "Newest objects after it").locator(".row", has_text="job-")).to_have_count(2)
    button(page, "Now").click()
    expect(page.locator(".entry[aria-current]")).to_contain_text("THE_LEDGER")
    page.get_by_role("link", name="Model", exact=True).click()
    expect(page.locator(".entry")).to_have_text([re.compile("THE_LEDGER")])


def test_looking_changes_nothing_keeps_text_as_text_and_fits_a_phone(desk, url, visit):
    refund = fill(desk)["bob"]
    action = f"UPDATE CUSTOMER#eve : status = {json.dumps(MARKUP)}, big = 9007199254740993"
    receive(desk, "CUSTOMER#eve", action, narrative=f"{MARKUP} THE_TRICK \u202e{'long' * 200}")
    desk.scratch(MARKUP)
    desk.compact()
    before = desk.status().machine
    page = visit(url)
    page.set_viewport_size({"width": 360, "height": 740})
    requests = []
    page.on("request", lambda request: requests.append(request))
    for place, text in [
        ("view=continuity", MARKUP),
        (f"view=object&id={quote('CUSTOMER#eve')}", MARKUP),
        (f"view=object&id={quote(refund)}", "Lifecycle"),
        (f"view=timeline&at={before['entries'] - 2}", "THE_TRICK \\u202e"),
        (f"view=conversations&thread={quote('CUSTOMER#eve')}", "THE_TRICK \\u202e"),
        ("view=gate", "no rules for tools"),
        ("search=eve", "9007199254740993"),
    ]:
        page.goto(f"{url.partition('?')[0]}#{place}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img, main b:text-is('bold')").count() == 0
        assert page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth"), place
    assert desk.status().machine == before
    assert before["phase"] == "compacted" and before["unread"] > 0

    page.reload()
    expect(region(page, "Cache")).to_contain_text("CUSTOMER#eve")
    origin, token = url.split("?token=")
    assert all(request.url.startswith(origin) for request in requests)
    assert not any(token in request.url + request.headers.get("referer", "") for request in requests)
    assert token not in page.url


def test_it_works_by_keyboard_alone(desk, url, visit):
    refund = fill(desk)["bob"]
    page = visit(url)
    keys = page.keyboard
    for _ in range(30):
        keys.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Approve":
            break
    keys.press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"{refund} is now APPROVED")

    keys.type("/pl")
    keys.press("Tab")
    keys.type("Write to Bob\n")
    expect(page.get_by_role("status")).to_contain_text("Added plan step 3")
    keys.type("/half")
    for key, line in [("ArrowDown", "/half"), ("ArrowUp", "/plan Write to Bob"), ("ArrowDown", "/half")]:
        keys.press(key)
        expect(page.get_by_label("Command")).to_have_value(line)
    keys.press("Escape")
    keys.press("3")
    expect(region(page, "Plan")).to_contain_text("Write to Bob")
    expect(region(page, "Packet")).to_contain_text(f"{desk.rehydrate(peek=True).tokens} tokens")

    (desk.home / "state" / "scratch.md").write_text("- Typed in an editor\n", encoding="utf-8")
    expect(region(page, "Scratch")).to_contain_text("Typed in an editor")
    keys.press("[")
    expect(page.locator(".past")).to_contain_text(f"After entry {desk.status().machine['entries'] - 1}")
    keys.press("n")
    expect(page.locator(".past")).to_have_count(0)


def test_a_mesh_is_drawn_and_driven_while_another_process_runs_it(tmp_path, start, visit):
    for name, peer in [("north", "south"), ("south", "north")]:
        write_environment(tmp_path / name, {"id": f"MACHINE#{name}", "routes": {f"MACHINE#{peer}": "outbox"}})
    assert htsm("--exec", "send THE_PEER HELLO", cwd=tmp_path / "north").returncode == 3
    start("mesh", tmp_path, "--quiet", cwd=tmp_path)
    page = visit(start("ui", tmp_path, cwd=tmp_path).stdout.readline())
    page.locator(".node", has_text="1 waiting").click()
    button(page, "Bind…").click()
    page.get_by_label("The known ID").fill("MACHINE#south")
    page.keyboard.press("Enter")
    expect(page.locator(".ending")).to_contain_text("THE_PEER now means MACHINE#south")
    expect(page.locator(".live")).to_have_text("Live")
    page.get_by_role("link", name="Mesh", exact=True).click()
    expect(page.locator(".label").first).to_have_text("1")
    page.locator(".node", has_text="MACHINE#south").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("MACHINE#south")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".entry", has_text="HELLO")).to_contain_text("MACHINE#north")


def test_no_two_states_overlap_in_a_lifecycle_full_of_cycles(desk, url, visit):
    moves = [
        ("AB", "GO"),
        ("BC", "GO"),
        ("CA", "AGAIN"),
        ("BA", "BACK"),
        ("AD", "SKIP"),
        ("DC", "GO"),
        ("EB", "JOIN"),
    ]
    transitions = [{"on": verb, "from": f"STATE_{a}", "to": f"STATE_{b}"} for (a, b), verb in moves]
    transitions += [{"on": "ABORT", "to": "GONE"}, {"on": "RETIRE", "from": "GONE"}]
    write_environment(desk.home, {"types": {"JOB": {"initial": "STATE_A", "transitions": transitions}}})
    page = visit(f"{url}#view=object&id={quote(desk.mint('NEW_JOB').id)}")
    expect(page.locator(".node")).to_have_count(7)
    assert (page.locator(".graph rect").count(), overlapping(page.locator(".graph rect"))) == (7 + 13, [])


def test_a_conversation_and_the_gate_lead_to_each_other_and_to_the_queue(desk, url, visit):
    fill(desk)
    tools = {"wire": {"rules": {"small": {"if": "args.amount < 10", "else": "Too much."}}}}
    write_environment(desk.home, environment() | {"tools": tools, "config": {"tools": {"mode": "observe"}}})
    desk.gate({"wire": lambda amount: MARKUP}, thread="CUSTOMER#bob").call("wire", {"amount": 10.0})
    page = visit(f"{url}#view=gate")
    region(page, "By rule").get_by_role("link", name="1").click()
    expect(region(page, "Calls")).to_contain_text("wire · small · would stop")
    region(page, "Calls").get_by_role("link", name="CUSTOMER#bob").click()
    turns = region(page, "Conversation").locator(".turn")
    expect(turns).to_contain_text(["The espresso machine leaks.", "Held as 1", "wire(amount=10.0)", MARKUP])
    expect(turns.nth(2)).to_contain_text("would be refused")
    page.get_by_role("link", name="Open No. 1").click()
    expect(page.locator(".item")).to_have_count(1)
    button(page, "Approve").click()
    expect(page.locator(".ending")).to_be_visible()
    page.go_back()
    expect(turns.last).to_contain_text("Your refund of 480 for order A-1077 is approved.")


def test_the_gate_shows_what_is_left_of_a_limit_and_the_queue_a_users_question(desk, url, visit):
    limits = {
        "daily": {"tools": ["wire"], "sum": "args.amount", "per": "args.to", "within": "24h", "max": 100}
    }
    tools = {"wire": {"confirm": {"if": "args.amount > 50", "ask": "Wire {args.amount} to {args.to}?"}}}
    write_environment(desk.home, environment() | {"tools": tools, "limits": limits})
    gate = desk.gate({"wire": lambda to, amount: "Sent."}, thread="chat")
    for amount in (12.5, 60):
        gate.call("wire", {"to": MARKUP, "amount": amount})
    page = visit(f"{url}#view=gate")
    expect(region(page, "Limits").locator("td")).to_have_text(
        ["daily", MARKUP.lower(), "24h", "12.5", "100", "87.5"]
    )
    page.get_by_role("link", name="Open No. 1").click()
    expect(page.locator(".item")).to_contain_text(f"Wire 60 to {MARKUP}?")
    button(page, "Approve").click()
    expect(page.locator(".ending")).to_be_visible()
    assert gate.call("wire", {"to": MARKUP, "amount": 60}).ok


def test_history_pages_without_gaps_follows_the_slider_and_marks_what_was_pruned(make_machine, clock, visit):
    desk = make_machine({"inventory": {"TASK#a": {"first": 1}}})
    prune(desk, clock)
    with desk.batch():
        for n in range(45):
            desk.acting("model").do("TASK#a", "UPDATE", {"n": float(n)})
            for other in range(3):
                desk.concept(f"thing {n} {other}")
    desk.send("THE_BANK", "ASK")
    numbers = [str(row.n) for row in reversed(desk.log(by="model", limit=99).entries)]
    with Inspector(desk) as inspector:
        page = visit(f"{inspector.url}#view=timeline&by=model&at={numbers[-1]}")
        shown = region(page, "Timeline").locator(".entry .n")
        expect(region(page, "Timeline")).to_contain_text("has been pruned")
        for word, expected in [
            ("Newer", numbers[-22:-2]),
            ("Newer", numbers[-42:-22]),
            ("Older", numbers[-22:-2]),
        ]:
            button(page, word).click()
            expect(shown).to_have_text(expected)

        page.goto(f"{inspector.url.partition('?')[0]}#view=object&id=TASK%23a&at={numbers[-17]}")
        history = region(page, "History")
        expect(history.locator(".entry").first).to_contain_text("n 15.0 → 16.0")
        button(history, "Older").click()
        expect(history.locator(".entry .n")).to_have_text(numbers[-2:])
        expect(history).to_contain_text("has been pruned")

        page.get_by_role("link", name="Timeline").click()
        button(page, "Now").click()
        page.locator(".entry", has_text="THE_BANK").click()
        page.get_by_role("link", name="Overview").click()
        expect(button(item(page, "THE_BANK"), "Mint")).to_be_visible()
        expect(page.locator(".past")).to_have_count(0)


def test_a_failed_check_stays_in_sight_and_stale_proof_is_marked(make_machine, visit):
    checks = {name: [sys.executable, "-c", f"exit({code})"] for name, code in (("tests", 1), ("lint", 0))}
    desk = make_machine({"config": {"checks": checks}})
    desk.verify("tests")
    desk.verify("lint")
    for n in range(21):
        desk.evidence(f"Finding {n}")
    write_environment(desk.home, {"config": {"checks": checks | {"lint": ["another"]}}})
    with Inspector(desk) as inspector:
        page = visit(f"{inspector.url}#view=continuity")
        expect(region(page, "Checks").locator(".row", has_text="tests")).to_contain_text("failed")
        expect(region(page, "Checks").locator(".row", has_text="lint")).to_contain_text("stale")
        button(region(page, "Evidence"), "Show more").click()
        expect(region(page, "Evidence").locator("li")).to_have_count(23)


def test_twelve_machines_fit_and_the_mesh_says_what_it_cannot_show(make_machine, clock, tmp_path, visit):
    for n in range(12):
        machine = make_machine({"id": f"MACHINE#department{n}"}, f"d{n}")
        if n == 0:
            prune(machine, clock)
            wait_to_continue(machine, "night")
        for step in (1, 3):
            receive(machine, f"MACHINE#department{(n + step) % 12}", narrative="Hello.")
    with (
        contextlib.closing(MeshFolder(Survey(tmp_path), lambda _: None)) as folder,
        Inspector(folder) as inspector,
    ):
        page = visit(inspector.url)
        expect(page.locator(".edge")).to_have_count(24)
        assert not page.evaluate("""() => [...document.querySelectorAll(".edge path")].some((path) =>
            Array.from({length: 21}, (_, at) => path.getPointAtLength(path.getTotalLength() * at / 20)).some((point) =>
                [...document.querySelectorAll(".node rect")].some((box) => box.isPointInFill(point))))""")
        assert page.locator(".graph").evaluate("graph => graph.scrollWidth <= graph.clientWidth")
        assert page.locator(".node rect").first.bounding_box()["height"] > 36
        assert overlapping(page.locator(".node rect")) == []
        expect(page.locator("header#header")).to_contain_text("Nothing is routing")
        expect(page.locator("tbody tr").first).to_contain_text(re.compile("department0.*1 waiting.*pruned"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot suspend a process by a signal")
def test_a_hang_a_restart_and_an_old_link_each_say_so_and_lose_nothing(tmp_path, start, visit):
    write_environment(tmp_path, {})
    first = start("ui", cwd=tmp_path)
    old = first.stdout.readline().strip()
    page = visit(old)
    page.get_by_role("link", name="Timeline").click()
    expect(region(page, "Timeline")).to_be_visible()
    first.send_signal(signal.SIGSTOP)
    try:
        expect(page.get_by_role("alert")).to_contain_text("stopped answering")
        expect(page.locator(".live")).not_to_have_text("Live")
    finally:
        first.terminate()
        first.send_signal(signal.SIGCONT)
    first.wait()

    new = start("ui", cwd=tmp_path).stdout.readline().strip()
    expect(page.get_by_role("alert")).to_contain_text("Open the address that it printed")
    expect(visit(old, "h1").locator("main")).to_contain_text("Open the whole address")
    expect(region(visit(new), "Timeline")).to_be_visible()
    expect(region(visit(old), "Timeline")).to_be_visible()
    page.bring_to_front()
    drop(tmp_path, message("CUSTOMER#ann", narrative="Hello."))
    expect(region(page, "Timeline")).to_contain_text("CUSTOMER#ann")
    expect(page.locator(".live")).to_have_text("Live")


def test_a_slow_first_answer_does_not_cost_the_page_its_token(url, visit):
    page = visit(url)
    # The first request is answered only once the page has made a second.
    page.add_init_script("""
        const [real, first] = [fetch, Promise.withResolvers()];
        let count = 0;
        window.fetch = async (...request) => {
            if (++count === 1) await first.promise;
            else if (count === 2) first.resolve(), await real(...request);
            return real(...request);
        };
    """)
    page.goto(url)
    expect(region(page, "Waiting for you")).to_be_visible()
    assert page.evaluate("localStorage.getItem('token')") == url.partition("token=")[2]
