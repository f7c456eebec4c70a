"""The contract that folders and NATS both keep."""

import shutil

from htsm import Action, Message, compile_message, parse
from htsm.wire.message import MAX_MESSAGE
from tests.mesh.support import A, B, C, mail, texts, waiting


def test_the_bytes_that_were_sent_arrive(world):
    a, b = world.add(world.left, A), world.add(world.right, B)
    a.route(B)
    a.send(B, "NOTIFY", "Zoë said:\n---\n> [EVENT]")
    sent = (a.home / "outbox" / f"{B}.md").read_bytes()
    world.run_until_quiet(route_only=True)
    assert (b.home / "inbox" / f"{B}.md").read_bytes() == sent
    assert waiting(a) == []


def test_each_senders_order_holds_across_a_machine_and_its_objects(world):
    b = world.add(world.right, B)
    senders = [world.add(world.left, id, routes={B: "outbox"}) for id in (A, C)]
    task = b.mint("NEW_TASK").id
    for sender in senders:
        b.route(sender.id)
        b.send(sender.id, "NOTIFY", task)
    world.run_until_quiet()
    for sender in senders:
        with sender.batch():
            for n in range(300):
                sender.send(task if n % 3 else B, "NOTE", str(n))
    world.run_until_quiet()
    for sender in senders:
        assert [row.narrative for row in mail(b) if row.sender == sender.id] == [str(n) for n in range(300)]


def test_a_message_that_is_carried_twice_takes_effect_once(world):
    a, b = world.add(world.left, A), world.add(world.right, B)
    a.route(B)
    a.send(B, "NOTIFY", "Once.")
    file = a.home / "outbox" / f"{B}.md"
    sent = file.read_bytes()
    world.run_until_quiet()
    file.write_bytes(sent)
    world.run_until_quiet()
    assert [row.narrative for row in mail(b)] == ["Once."]
    assert [entry.code for entry in b.log().entries if entry.kind == "mail"] == [None, "duplicate"]


def test_the_largest_legal_message_arrives(world):
    a, b = world.add(world.left, A), world.add(world.right, B)

    def compiled(narrative):
        return compile_message(
            Message(sender=A, to=B, id="big", actions=(Action("NOTE", B),), narrative=narrative)
        )

    narrative = "x" * (MAX_MESSAGE - len(compiled("x")) + 1)
    assert (a.home / "outbox" / f"{B}.md").write_bytes(compiled(narrative)) == MAX_MESSAGE
    world.run_until_quiet()
    assert mail(b)[0].narrative == narrative


def test_mail_for_the_outside_world_stays_for_its_consumer(world):
    a = world.add(world.left, A)
    a.route("CUSTOMER#x")
    own = a.mint("THE_SUPPLIER").id
    for to in ("CUSTOMER#x", "ENVIRONMENT", own):
        assert a.send(to, "NOTIFY").ok
    before = waiting(a)
    world.run_until_quiet(return_after=0)
    assert (len(before), waiting(a), mail(a)) == (3, before, [])


def test_mail_for_a_missing_machine_waits_and_holds_up_no_other(world):
    a, b = world.add(world.left, A), world.add(world.right, B)
    for to, text in ((C, "First."), (B, "Meanwhile."), (C, "Second.")):
        a.route(to)
        a.send(to, "NOTIFY", text)
    world.run_until_quiet()
    assert (len(waiting(a)), len(mail(b)), mail(a)) == (2, 1, [])
    c = world.add(world.right, C)
    world.run_until_quiet()
    assert [row.narrative for row in mail(c)] == ["First.", "Second."]


def test_mail_for_a_missing_machine_returns_as_a_notice_and_is_kept(world):
    a = world.add(world.left, A)
    a.route(C)
    sent = a.send(C, "NOTIFY", "Anyone there?")
    reports = world.run_until_quiet(return_after=0)
    [notice] = mail(a)
    assert (notice.sender, notice.notice, notice.reply_to) == ("MESH", True, sent.message)
    assert f"no machine {C}" in notice.narrative
    assert (len(texts(reports, "returned")), waiting(a)) == (1, [])
    [kept] = world.root.glob("**/.htsm-mesh/undelivered/*.md")
    assert parse(kept.read_bytes()).narrative == "Anyone there?"


def test_mail_for_an_object_whose_owner_has_gone_returns(world):
    a, b = world.add(world.left, A), world.add(world.right, B)
    task = b.mint("NEW_TASK").id
    a.route(B)
    b.route(A)
    b.send(A, "NOTIFY", task)
    world.run_until_quiet()
    b.close()
    shutil.rmtree(b.home)
    sent = a.send(task, "FINISH")
    world.run(world.left)
    world.run_until_quiet(return_after=0)
    assert (mail(a)[-1].reply_to, "undeliverable" in mail(a)[-1].actions) == (sent.message, True)


def test_a_notice_that_cannot_be_delivered_causes_no_notice(world):
    a = world.add(world.left, A)
    a.route(C)
    a.send(C, "ERROR", "That went wrong.")
    assert len(texts(world.run_until_quiet(return_after=0), "returned")) == 1
    assert (mail(a), waiting(a)) == ([], [])


def test_machines_may_share_one_outbox(world):
    shared = {"config": {"outbox": "../outbox"}}
    a, c = world.add(world.left, A, **shared), world.add(world.left, C, **shared)
    b = world.add(world.right, B)
    for sender, to in ((a, B), (c, B), (a, C)):
        sender.route(to)
        sender.send(to, "NOTIFY")
    world.run_until_quiet()
    assert ([row.sender for row in mail(b)], [row.sender for row in mail(c)]) == ([A, C], [A])


def test_identities_of_any_kind_and_with_dots_are_reached(world):
    a, b = world.add(world.left, A), world.add(world.right, "LEDGER#eu.west-1")
    a.route(b.id)
    a.send(b.id, "NOTIFY", "Hello.")
    world.run_until_quiet()
    assert [row.narrative for row in mail(b)] == ["Hello."]
