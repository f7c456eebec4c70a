"""The page, in a real browser."""

import json
import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support import drop, eventually, htsm, message, outgoing, receive, write_environment
from tests.web.desk import fill, spoil

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def item(page, text):
    return page.locator(".item", has_text=text)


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
    expect(region(page, "Waiting for you")).to_contain_text("Nothing waits")
    expect(page.get_by_role("status")).to_contain_text("Released 1")
    expect(region(page, "Inventory").locator(".row")).to_have_text([re.compile("TICKET#.*Printer")])

    process.terminate()
    assert process.wait() == 0
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_each_sort_of_waiting_work_is_resolved_by_its_buttons(desk, url, visit):
    refunds = fill(desk)
    spoil(desk)
    desk.send("THE_COURIER", "BOOK")
    desk.send("THE_BANK", "ASK")
    page = visit(url)

    expect(item(page, "Approval")).to_contain_text("amount = 480")
    button(page, "Approve").click()
    eventually(lambda: desk.status(refunds["bob"]).fields["status"] == "APPROVED")
    # The rows below move up when one goes, so each click waits for that.
    expect(item(page, "Approval")).to_have_count(0)
    button(page, "Bind to CUSTOMER#bob").click()
    expect(button(page, "Bind to CUSTOMER#bob")).to_have_count(0)
    eventually(lambda: any("return label" in sent.narrative for sent in outgoing(desk)))

    button(item(page, "THE_COURIER"), "Bind…").click()
    page.get_by_label("The known ID that THE_COURIER means").fill("CUSTOMER#dev")
    page.keyboard.press("Enter")
    expect(item(page, "THE_COURIER")).to_have_count(0)
    button(item(page, "THE_BANK"), "Deny…").click()
    expect(page.get_by_label("The reason")).to_be_focused()
    page.keyboard.type("Not today\n")
    expect(page.get_by_role("status")).to_contain_text("denied it: Not today")
    expect(item(page, "THE_BANK")).to_have_count(0)

    (desk.home / "blocked").unlink()
    (desk.home / "blocked").mkdir()
    button(item(page, "Delivery"), "Retry").click()
    eventually(lambda: outgoing(desk, "blocked/inbox"))
    expect(item(page, "Delivery")).to_have_count(0)
    button(item(page, "rejected/note.md"), "Retry").click()
    expect(region(page, "Waiting for you")).to_contain_text("Nothing waits")
    assert (desk.home / "inbox" / "note.md").exists()


def test_an_object_shows_its_state_and_the_message_behind_a_field_at_any_entry(desk, url, visit):
    refund = fill(desk)["ann"]
    page = visit(url)
    region(page, "Inventory").get_by_role("link", name=refund).click()
    lit = page.locator(".node[aria-current]")
    expect(lit).to_have_text("PAID")
    page.locator(".field", has_text="amount").get_by_role("button").click()
    expect(page.locator(".behind")).to_contain_text("The mug arrived in two pieces.")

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
    page.get_by_role("searchbox").fill("JOB-2")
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
        ("search=eve", "9007199254740993"),
    ]:
        page.goto(f"{url.partition('?')[0]}#{place}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img, main b:text-is('bold')").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, place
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
    for _ in range(12):
        keys.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Approve":
            break
    keys.press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"{refund} is now APPROVED")

    keys.type("/pl")
    keys.press("Tab")
    keys.type("Write to Bob\n")
    expect(page.get_by_role("status")).to_contain_text("Added plan step 3")
    keys.press("ArrowUp")
    expect(page.get_by_label("Command")).to_have_value("/plan Write to Bob")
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
    page.locator(".node", has_text="1 pending").click()
    button(page, "Bind…").click()
    page.get_by_label("The known ID").fill("MACHINE#south")
    page.keyboard.press("Enter")
    expect(region(page, "Waiting for you")).to_contain_text("Nothing waits")
    page.get_by_role("link", name="Mesh", exact=True).click()
    expect(page.locator(".edge").first).to_have_text("1")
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
    boxes = page.locator(".graph rect").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 7 + 13
    for at, a in enumerate(boxes):
        for b in boxes[:at]:
            assert min(a["right"], b["right"]) <= max(a["x"], b["x"]) or min(a["bottom"], b["bottom"]) <= max(
                a["y"], b["y"]
            )
