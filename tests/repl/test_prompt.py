import json
import os
import re
import shlex
import signal
import sys

import pytest

from htsm import Machine
from tests.driver.server import Server
from tests.support import HTSM, drop, eventually, message, write_environment

CTRL_C, CTRL_D, UP, LEFT = "\x03", "\x04", "\x1b[A", "\x1b[D"
UPDATE = message("ENVIRONMENT", 'UPDATE ORDER#Zv82q9 : status = "LATE"', narrative="The van broke down.")


def test_held_work_shows_in_the_prompt_until_a_mint_releases_it(start, tmp_path):
    terminal = start()
    terminal.run("/send THE_CUSTOMER NOTIFY It's on its way.", "Held as 1", "htsm (1 pending)>")
    assert {"brown", "cyan"} <= terminal.colours()
    terminal.run("mint THE_CUSTOMER", "Wrote outbox/")
    (sent,) = (tmp_path / "outbox").iterdir()
    assert sent.read_text(encoding="utf-8").endswith("It's on its way.\n")
    terminal.run("/staus", "Did you mean /status?")
    terminal.type(CTRL_D)
    assert terminal.status() == 0
    assert terminal.text.count("Released 1") == 1


def test_mail_is_announced_above_the_line_being_typed(start, tmp_path):
    terminal = start()
    terminal.type(f"/status ORDERZv82q9{LEFT * 6}")
    terminal.reads("htsm> /status ORDERZv82q9")
    drop(tmp_path, UPDATE)
    terminal.shows('* mail from ENVIRONMENT: ORDER#Zv82q9 is now LATE. "The van broke down."')
    terminal.reads("htsm> /status ORDERZv82q9")
    assert terminal.text.count("/status") == 1
    terminal.run("#", "ORDER#Zv82q9 (cache, version 1)")


def test_what_another_process_took_is_announced(start, tmp_path):
    write_environment(tmp_path, {})
    terminal = start()
    with Machine.open(tmp_path) as other, other._runtime._taking:
        drop(tmp_path, UPDATE)
        other.acting("model").send("THE_BOSS", "NOTIFY")
        assert other.tick().mail == 1
    terminal.shows("* mail from ENVIRONMENT")
    terminal.shows("* model: Held as 1")
    terminal.reads("htsm (1 pending)>")


def test_timers_rejected_files_and_a_broken_environment_are_announced(start, tmp_path):
    task = {"initial": "OPEN", "transitions": [{"after": "300ms", "from": "OPEN", "to": "STALE"}]}
    write_environment(tmp_path, {"types": {"TASK": task}})
    terminal = start()
    terminal.run("mint NEW_TASK", "is STALE")
    assert "* timer: " in terminal.text
    drop(tmp_path, "no header", "bad.md")
    terminal.shows("* rejected: bad.md: ")
    (tmp_path / "state-machine-environment.json").write_text("{,", encoding="utf-8")
    terminal.shows("* error: The environment file is not in force.")
    terminal.run("list", "inventory", "htsm (1 pending)>")
    assert terminal.text.count("not in force") == 1


def test_mail_can_neither_drive_the_terminal_nor_be_read_as_markup(start, tmp_path):
    terminal = start()
    drop(tmp_path, message("USER#eve", narrative="[/red]:smile: \x1b]0;owned\x07\x1b[2J\x9b2J end"))
    terminal.shows("* mail from USER#eve")
    terminal.run("inbox", r"| [/red]:smile: \x1b]0;owned\x07\x1b[2J")
    assert terminal.screen.title == ""
    assert b"\x1b[2J" not in terminal.raw


def test_tab_completes_and_the_history_outlives_the_process(start, tmp_path):
    write_environment(tmp_path, {"inventory": {"TASK#4fA92b": {}}})
    terminal = start()
    terminal.type("/stat\t")
    terminal.reads("htsm> /status")
    terminal.type(" task\t")
    terminal.reads("htsm> /status TASK#4fA92b")
    terminal.run("", "(inventory")
    terminal.type("/quit\r")
    assert terminal.status() == 0
    again = start()
    again.type(UP * 2)
    again.reads("htsm> /status TASK#4fA92b")


def test_ctrl_c_drops_the_line_and_stays(start):
    terminal = start()
    terminal.type(f"mint NEW_TASK{CTRL_C}")
    terminal.shows("Ctrl-D or /quit leaves.")
    terminal.reads("htsm>")
    terminal.run("list", "No objects.")


def test_ctrl_c_interrupts_a_slow_command_during_which_mail_flows(start, tmp_path):
    slow = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(200)"
    write_environment(tmp_path, {"config": {"checks": {"slow": [sys.executable, "-c", slow]}}})
    terminal = start()
    terminal.type("/verify slow\r")
    terminal.until(lambda: terminal.text and (tmp_path / "pid").exists())
    pid = int(eventually((tmp_path / "pid").read_text))
    drop(tmp_path, UPDATE)
    terminal.shows("* mail from ENVIRONMENT")
    terminal.type(CTRL_C)
    terminal.shows("Interrupted.")
    terminal.reads("htsm>")
    terminal.run("mint NEW_TASK", "Minted")
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_models_steps_show_as_they_happen_and_ctrl_c_ends_the_wait_for_it(start):
    server = Server()
    steps = [{"verb": "task", "title": "errand"}, {"verb": "continue"}]
    server.say({"steps": steps}, {"reply": "OK, new task"}, lambda _: server.ended.wait() and None)
    try:
        terminal = start("--model-url", server.url)
        terminal.type("/ask Create a task for the errand, and go on.\r")
        terminal.shows("→ done: Minted")
        eventually(lambda: len(server.requests) == 3)
        terminal.type(CTRL_C)
        terminal.shows("Interrupted.")
        terminal.reads("htsm>")
        terminal.run("list", "inventory")
        assert terminal.text.count("Minted") == 1
    finally:
        server.stop()


def test_each_line_of_a_paste_is_a_command(start):
    start().run("\x1b[200~mint NEW_TASK\r\n# a comment\r\nmint NEW_NOTE\x1b[201~", "Minted NEW_NOTE")


def test_the_prompt_names_the_role_the_thread_and_the_phase(start, tmp_path):
    with Machine.open(tmp_path) as machine:
        machine.compact(force=True)
    terminal = start("--role", "model", "--thread", "USER#a", prompt="htsm (model, USER#a, compacted)>")
    drop(tmp_path, message("USER#b", narrative="A secret."))
    drop(tmp_path, message("USER#a", narrative="Hello."))
    terminal.shows("Hello.")
    assert "secret" not in terminal.text


def fill(inbox, count):
    inbox.mkdir(exist_ok=True)
    for n in range(count):
        (inbox / f"{n:05}.md").write_text(message("ENVIRONMENT", f"UPDATE ORDER#o{n} : n = {n}"), "utf-8")


def test_a_long_backlog_gets_a_bar_and_one_line(start, tmp_path):
    write_environment(tmp_path, {})
    fill(tmp_path / "inbox", 1500)
    terminal = start()
    assert b"1,000 of 1,500" in terminal.raw
    assert "* 1,500 steps: mail 1,500." in terminal.text
    assert "Taking in" not in terminal.text


def test_a_backlog_that_arrives_at_the_prompt_is_summed_up(start, tmp_path):
    write_environment(tmp_path, {})
    terminal = start()
    terminal.type("/sta")
    terminal.reads("htsm> /sta")
    terminal.child.kill(signal.SIGSTOP)
    fill(tmp_path / "inbox", 2500)
    terminal.child.kill(signal.SIGCONT)
    # The stop may come in the middle of a tick, which then takes the first file alone.
    terminal.until(lambda: re.search(r"\* (2,500|2,499) steps: mail \1\.", terminal.text))
    terminal.until(lambda: "Taking in" not in terminal.text)
    terminal.reads("htsm> /sta")


def test_no_color_is_respected(start):
    terminal = start(NO_COLOR="1")
    terminal.run("send THE_CUSTOMER NOTIFY", "Held as 1", "htsm (1 pending)>")
    assert terminal.colours() == set()


def test_a_dumb_terminal_gets_no_escape_sequence(start, tmp_path):
    terminal = start(TERM="dumb")
    drop(tmp_path, UPDATE)
    terminal.shows("* mail from ENVIRONMENT")
    terminal.reads("htsm>")
    terminal.run("send THE_CUSTOMER NOTIFY", "Held as 1", "htsm (1 pending)>")
    terminal.type(CTRL_C)
    terminal.shows("Ctrl-D or /quit leaves.")
    terminal.reads("htsm (1 pending)>")
    terminal.type(CTRL_D)
    assert terminal.status() == 0
    assert b"\x1b" not in terminal.raw


def test_with_json_standard_output_holds_only_the_results(start, tmp_path):
    command = f"{shlex.quote(HTSM)} --json --exec 'mint NEW_TASK' --repl > out"
    terminal = start("-c", command, program="sh")
    drop(tmp_path, UPDATE)
    terminal.shows("* mail from ENVIRONMENT")
    terminal.type("nonsense\rquit\r")
    assert terminal.status() == 0
    lines = (tmp_path / "out").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["outcome"] for line in lines] == ["done", "refused", "done"]


@pytest.mark.parametrize("leave", [lambda child: child.send(CTRL_D), lambda child: child.kill(signal.SIGHUP)])
def test_the_demo_ends_at_a_working_prompt_and_cleans_up(start, tmp_path, leave):
    terminal = start("demo", TMPDIR=str(tmp_path))
    terminal.run("/send ORDER#Zv82q8 CANCEL", "Did you mean ORDER#Zv82q9?", "htsm (1 pending)>")
    assert len(list(tmp_path.iterdir())) == 1
    leave(terminal.child)
    terminal.status()
    assert list(tmp_path.iterdir()) == []
    assert "Traceback" not in terminal.text
