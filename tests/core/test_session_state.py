from htsm import Machine


def deliver(machine, words):
    (machine.home / "inbox" / f"{words}.md").write_text(f"---\nfrom: ENVIRONMENT\n---\n{words}\n")
    machine.tick()


def test_each_session_reads_the_inbox_from_its_own_position(tmp_path):
    with Machine.open(tmp_path) as machine:
        one, two = (machine.acting("model", session=name) for name in ("one", "two"))
        deliver(machine, "first")
        assert [mail.narrative for mail in one.inbox().mail] == ["first"]
        deliver(machine, "second")
        assert [mail.narrative for mail in one.inbox().mail] == ["second"]
        assert one.inbox().mail == []
        for other in (two, machine):
            assert [mail.narrative for mail in other.inbox().mail] == ["first", "second"]


def test_sessions_have_their_own_retry_keys(tmp_path):
    with Machine.open(tmp_path) as machine:
        one, two = (machine.acting("model", session=name) for name in ("one", "two"))
        first = one.parse_input("/mint TASK --new --key k").id
        assert one.parse_input("/mint TASK --new --key k").id == first
        assert two.parse_input("/mint TASK --new --key k").id not in (None, first)
