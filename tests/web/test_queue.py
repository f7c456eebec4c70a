"""The queue in a real browser, while it changes between the aim and the click."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support import drop, eventually, outgoing, receive
from tests.web.desk import ask_for_refund, fail_a_handler, fill, spoil, wait_to_continue
from tests.web.pages import aim, button, centre, item, region


def paid(desk):
    return [sent.actions[0].fields["amount"] for sent in outgoing(desk, "outbox/billing")]


def test_a_click_on_a_request_that_was_withdrawn_pays_nobody(desk, url, visit):
    bob = ask_for_refund(desk, "bob", "A-1077", 480, "It leaks.")
    ask_for_refund(desk, "cyd", "A-0112", "900.0", "Wrong colour.")
    page = visit(url)
    bobs, cyds = (button(item(page, order), "Approve") for order in ("A-1077", "A-0112"))
    expect(item(page, "A-0112").get_by_role("row")).to_have_text(
        ['customer"CUSTOMER#cyd"', 'order"A-0112"', "amount900.0", 'status"REQUESTED" → "APPROVED"']
    )
    places = centre(cyds), aim(page, bobs)

    receive(desk, "CUSTOMER#bob", f"WITHDRAW {bob}")
    wait_to_continue(desk, "night")
    ask_for_refund(desk, "eve", "A-9999", 5000, "Pay me first.")
    expect(page.locator(".item")).to_have_count(4)
    expect(item(page, "A-1077").locator(".ending")).to_contain_text(f"CUSTOMER#bob: {bob} is now WITHDRAWN")
    assert (centre(cyds), centre(bobs)) == places
    page.mouse.click(*places[1])
    bobs.press("Enter")
    page.mouse.dblclick(*places[0])
    expect(item(page, "A-0112").locator(".ending")).to_contain_text("approved 2")
    assert paid(desk) == [900.0]
    assert [row.text for row in desk.log(limit=99).entries if row.kind == "approve"][1:] == []

    button(page, "Clear ended rows").click()
    expect(page.locator(".item")).to_have_count(2)


def test_a_click_that_outruns_the_update_is_refused_by_the_machine(desk, url, visit):
    desk.send("THE_BANK", "PAY")
    page = visit(url)
    button(page, "Deny…").click()
    # The page hears nothing more, and number 1 comes to wait for something else.
    page.evaluate("""() => new Promise((resolve) => {
        const real = fetch;
        window.fetch = (path, options) => path.endsWith("pulse") ? new Promise(() => resolve()) : real(path, options);
    })""")
    desk.acting("model").mint("THE_BANK")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("has changed since it was shown")
    assert [(row.n, row.kind) for row in desk.pending().pending] == [(1, "approval")]
    # The server answers all else, so it is not called gone. Nor is the page called live.
    expect(page.locator(".live")).to_have_text("Busy")


def test_other_rows_keep_still_under_the_pointer_and_catch_up_when_it_leaves(desk, url, visit):
    first = ask_for_refund(desk, "ann", "A-1", 480, "Broken.")
    page = visit(url)
    inventory = region(page, "Inventory")
    link = inventory.get_by_role("link", name=first)
    place = aim(page, link)
    ask_for_refund(desk, "bob", "A-2", 480, "Broken.")
    expect(page.locator(".item")).to_have_count(2)
    assert (centre(link), inventory.locator(".row").count()) == (place, 1)
    expect(inventory).to_have_attribute("data-paused", "")
    page.mouse.move(5, 5)
    expect(inventory.locator(".row")).to_have_count(2)


def test_a_half_typed_reason_outlives_updates_and_reaches_the_customer(desk, url, visit):
    ann, bob = (ask_for_refund(desk, name, name, 480, "Broken.") for name in ("ann", "bob"))
    page = visit(f"{url}#view=object&id={quote(bob)}")
    expect(region(page, "Waiting on it").locator(".item")).to_have_count(1)
    expect(page.locator(".verbs")).to_contain_text("APPROVE waits as No. 2")
    expect(button(page, "APPROVE…")).to_have_count(0)
    region(page, "Fields").get_by_role("link", name="CUSTOMER#bob").click()
    expect(region(page, "Refers to it").locator(".row")).to_have_text([re.compile(bob)])

    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".item")).to_have_count(2)
    page.get_by_label("Your name").fill("Dana")
    button(item(page, bob), "Deny…").click()
    page.keyboard.type("It was ")
    desk.deny(1)
    expect(item(page, ann).locator(".ending")).to_contain_text("denied")
    page.keyboard.type("delivered.\n")
    expect(item(page, bob).locator(".ending")).to_contain_text("Done")
    assert outgoing(desk)[-1].narrative == "We cannot refund order bob: It was delivered."
    assert [row.by for row in desk.log().entries if row.kind == "deny"] == [None, "Dana"]


def test_many_rows_are_searched_filtered_and_decided_together(desk, url, visit):
    refunds = [
        ask_for_refund(desk, f"c{n}", f"B-{n}", 101 + n, "Özil." if n > 9 else "Lost.") for n in range(13)
    ]
    for n in range(3):
        drop(desk.home, "junk", f"junk {n}.md")
    desk.tick()
    page = visit(url)
    expect(region(page, "Waiting for you")).to_contain_text("10 of 16 are shown")
    button(page, "Show all 16").click()
    expect(page.locator(".item")).to_have_count(16)
    page.get_by_label("Select No. 13").check()
    expect(button(page, "Deny the selected…")).to_be_in_viewport()

    page.get_by_label("Search what waits").fill("özil")
    expect(page.locator(".item")).to_have_count(3)
    page.get_by_label("Select all that are shown").check()
    button(page, "Approve the selected…").click()
    expect(page.get_by_role("dialog").get_by_role("row", name="amount")).to_have_text(
        ["amount111", "amount112", "amount113"]
    )
    expect(page.get_by_role("dialog").locator("blockquote").first).to_have_text("CUSTOMER#c10Özil.")
    receive(desk, "CUSTOMER#c11", f"WITHDRAW {refunds[11]}")
    ask_for_refund(desk, "eve", "B-99", 5000, "Özil too.")
    expect(page.locator(".item")).to_have_count(4)
    button(page, "Approve 3").click()
    expect(page.get_by_role("status")).to_contain_text("2 of 3 are done")
    assert paid(desk) == [111, 113]

    page.get_by_label("Search what waits").fill("")
    page.get_by_label("Kind").select_option("rejected")
    expect(page.locator(".item h3")).to_have_text([re.compile("rejected/junk")] * 3)
    page.get_by_label("Select all that are shown").check()
    button(page, "Dismiss the selected…").click()
    button(page, "Dismiss 3").click()
    expect(page.locator(".ending")).to_have_count(3)
    assert desk.pending().rejected == []


def test_each_sort_of_waiting_work_is_ended_by_its_buttons(desk, url, visit):
    def transfer(amount: int):
        raise TimeoutError

    fill(desk)
    spoil(desk)
    desk.send("THE_COURIER", "BOOK")
    desk.send("MACHINE#audit", "ASK")
    gate = desk.gate([transfer], thread="chat")
    desk.approve(gate.call("transfer", {"amount": 7}).n)
    gate.call("transfer", {"amount": 7})
    wait_to_continue(desk, "night")
    page = visit(f"{url}#view=gate")
    page.set_viewport_size({"width": 360, "height": 600})
    expect(region(page, "Calls")).to_contain_text("outcome unknown")
    assert page.locator(".scrolls").first.evaluate("table => table.scrollWidth <= table.clientWidth")
    assert len({centre(tab)[1] for tab in page.locator(".tabs a").all()}) == 1
    page.set_viewport_size({"width": 1280, "height": 600})
    page.get_by_role("link", name="Continuity").click()
    expect(page.get_by_role("link", name="Waiting to continue: night")).to_be_visible()
    page.get_by_role("link", name="Overview").click()

    def press(text, name, answer):
        control = button(item(page, text).first, name)
        control.evaluate("control => control.scrollIntoView({block: 'end'})")
        control.click()
        expect(page.get_by_role("status")).to_contain_text(answer)
        # The answer lies somewhere else than on the control, which has the focus.
        assert control.evaluate("""control => {
            const [own, sheet] = [control, document.querySelector(".sheet")].map((it) => it.getBoundingClientRect());
            return control === document.activeElement && (sheet.top >= own.bottom || sheet.bottom <= own.top);
        }""")
        page.keyboard.press("Escape")

    expect(item(page, "MACHINE#audit").locator(".primary")).to_have_text("Route")
    press("MACHINE#audit", "Route", "Released 5")
    press("CUSTOMER#bobb", "Bind to CUSTOMER#bob", "Released 2")
    press("transfer", "It did not happen", "it did not happen")
    press("night", "Continue", "Working.")
    button(item(page, "THE_COURIER"), "Bind…").click()
    page.keyboard.type("CUSTOMER#dev\n")
    expect(item(page, "THE_COURIER").locator(".ending")).to_be_visible()
    page.keyboard.press("Escape")

    expect(item(page, "Mail to CARRIER#north is not delivered")).to_contain_text("One parcel.")
    press("Delivery", "Retry", "Failed")
    (desk.home / "blocked").unlink()
    (desk.home / "blocked").mkdir()
    press("Delivery", "Retry", "has succeeded")
    press("rejected/note.md", "Retry", "is rejected again")
    # The answer comes before the queue has caught up, and the old row's buttons then stay inert.
    expect(item(page, "rejected/note.md").first.locator(".ending")).to_be_visible()
    button(page.locator(".item:not(.ended)", has_text="rejected/note.md"), "Dismiss").click()
    eventually(lambda: desk.pending().counts == {"approval": 1})


def test_a_page_left_alone_keeps_a_row_that_has_just_ended_and_sheds_it_only_later(desk, url, visit):
    bob = ask_for_refund(desk, "bob", "A-1077", 480, "It leaks.")
    ask_for_refund(desk, "cyd", "A-0112", 900, "Wrong colour.")
    page = visit(url)
    minutes_pass = (
        "() => { const now = performance.now.bind(performance); performance.now = () => now() + 120_000; }"
    )
    page.evaluate(minutes_pass)
    receive(desk, "CUSTOMER#bob", f"WITHDRAW {bob}")
    expect(item(page, "A-1077").locator(".ending")).to_contain_text("WITHDRAWN")

    # A finger comes down on the row at the very moment when that moves up.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        if (document.querySelectorAll(".item").length > 1) return;
        observer.disconnect();
        document.querySelector(".item .primary").click();
    }).observe(document.querySelector(".queue"), {childList: true, subtree: true})""")
    page.evaluate(minutes_pass)
    desk.concept("something new")
    expect(page.locator(".item")).to_have_count(1)
    expect(button(page, "Approve")).to_be_enabled()
    assert paid(desk) == []


def test_a_failure_shows_its_latest_error_and_a_failed_read_loses_no_typing(desk, url, visit):
    fail_a_handler(desk, "first", "second")
    page = visit(url)
    button(item(page, "first"), "Give up…").click()
    page.keyboard.type("Half a")
    page.evaluate("""() => {
        const real = fetch;
        window.mend = () => (window.fetch = real);
        window.fetch = async (path, options) => options.body.includes('"pending"')
            ? new Response('{"outcome": "failed", "text": "The journal is busy."}') : real(path, options);
    }""")
    desk.retry(1)
    expect(page.get_by_role("alert")).to_have_text("The journal is busy.")
    page.evaluate("() => void mend()")
    desk.concept("something new")
    expect(item(page, "second").get_by_label("The reason")).to_have_value("Half a")
    page.keyboard.press("Escape")
    expect(button(page, "Give up…")).to_be_focused()
