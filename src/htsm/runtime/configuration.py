"""Keeping the identity and the environment in the journal in step with the environment file."""

from collections.abc import Callable

from htsm.core.configuring import explain_broken_file, note_broken_file
from htsm.core.draft import Entropy
from htsm.core.inputs import MACHINE, AddEntry, Request
from htsm.core.registers import LEAST_ID_LENGTH
from htsm.environment.config import Config
from htsm.environment.definition import Environment
from htsm.errors import EnvironmentFileError, HtsmError, JournalError
from htsm.journal.database import IO
from htsm.journal.journal import Journal
from htsm.runtime import settings, step
from htsm.runtime.home import Home
from htsm.text import printable, storable


def _has_rules(environment: Environment) -> bool:
    """A journal from before 0.3.0 that never had a file differs from the defaults in `read` alone."""
    return environment not in (Environment(), Environment(config=Config(read="all")))


class Configuration:
    def __init__(
        self,
        home: Home,
        journal: Journal,
        chosen_id: str | None,
        now: Callable[[], float],
        entropy: Entropy,
        is_visitor: bool = False,
    ) -> None:
        self._journal, self._chosen_id = journal, chosen_id
        self._now, self._entropy = now, entropy
        self._file = settings.EnvironmentFile(home, as_accepted=True)
        self._is_visitor = is_visitor
        self._followed: tuple[tuple[int, ...], object] | None = None
        self._offered: bytes | None = None
        self._logged = ""
        self.id = ""
        self.created = False
        """The journal had no identity until this gave it one."""
        self.warnings: list[str] = []

    def start(self, id_length: int) -> None:
        """Put the file in force. Raises HtsmError if it cannot be used and the machine has no earlier rules."""
        self._followed = self._stamp()
        if id_length:
            self._lengthen_keys(id_length)
        try:
            self._apply_file()
        except EnvironmentFileError as error:
            if not self.id:
                raise
            self._renew_defaults()
            self._note_problem(str(error))
        else:
            self._note_problem("")
        settings.publish_identity(self._journal.folder, self.id)

    def _stamp(self) -> tuple[tuple[int, ...], object]:
        return self._file.stamp(), self._journal.rules_stamp()

    def _renew_defaults(self) -> None:
        with self._journal.read() as view:
            if not settings.has_old_defaults(view):
                return
        with self._journal.write() as transaction:
            if settings.has_old_defaults(transaction):
                request = Request(MACHINE, settings.with_present_defaults(transaction))
                step.run(transaction, request, self._now(), self._entropy)

    def follow(self) -> bool:
        """Take up a changed file, and say whether that changed the rules. A broken one leaves them as they are."""
        stamp = self._stamp()
        if stamp == self._followed:
            return False
        try:
            changed, problem = self._apply_file(), ""
        except JournalError:
            raise
        except HtsmError as error:
            if error.code == "in_batch":
                raise
            changed, problem = False, str(error)
        is_noted = self._note_problem(problem)
        # Only now, or another thread would go on under the old rules meanwhile. Inside a batch it may yet be undone.
        if is_noted and not self._journal.in_transaction:
            self._followed = stamp
        return changed

    def _note_problem(self, cause: str) -> bool:
        """Log why the file is not in force, and bring /pending up to date. False if that has to be tried again."""
        cause = storable(cause)
        if cause and cause != self._logged:
            import logging

            logging.getLogger("htsm").error("%s", printable(explain_broken_file(cause)))
        self._logged = cause
        with self._journal.read() as view:
            if note_broken_file(view, cause, self._now()) is None or not self._journal.may_set_rules():
                return True
        try:
            with self._journal.write() as transaction:
                if note := note_broken_file(transaction, cause, self._now()):
                    step.run(transaction, Request(MACHINE, note), self._now(), self._entropy)
        except JournalError as error:
            # A full disk must not keep the machine from being read.
            if error.code != IO:
                raise
            return False
        return True

    def _lengthen_keys(self, length: int) -> None:
        with self._journal.read() as view:
            if (view.get(LEAST_ID_LENGTH) or 0) >= length:
                return
        record = AddEntry(
            "configure", f"New keys have at least {length} characters.", LEAST_ID_LENGTH.to(length)
        )
        with self._journal.write() as transaction:
            step.run(transaction, Request(MACHINE, record), self._now(), self._entropy)

    def _apply_file(self) -> bool:
        self.warnings = []
        with self._journal.read() as view:
            settings.check_identity(view, self._chosen_id, "--id")
            self.id = view.identity
        stamp, data = self._file.stamp(), self._file.read()
        if data != self._offered:
            self._journal.offer_rules(self._is_visitor)
            self._offered = data
        with self._journal.read() as view:
            self.id = view.identity
            if settings.is_current(view, data):
                if self._chosen_id is None:
                    settings.check_identity(view, view.environment.id, "The environment file")
                return False
            # An editor may remove or empty the file while it saves, so that does not clear the rules.
            if view.identity and settings.is_blank(data) and _has_rules(view.environment):
                raise EnvironmentFileError(
                    f"{self._file.name} is missing or empty. To clear the rules, write {{}} there."
                )
        if self.id:
            self._file.await_quiet()
        if self._file.stamp() != stamp:
            return self._apply_file()
        environment = self._file.load(data) if data.strip() else Environment()
        with self._journal.write() as transaction:
            # It may have been saved again while this waited, and another thread may have put that in force already.
            is_outdated = self._file.stamp() != stamp
            is_wanted = not is_outdated and (not transaction.identity or self._journal.may_set_rules())
            if is_wanted and not settings.is_current(transaction, data):
                self.created = self.created or not transaction.identity
                chosen = self._chosen_id or (None if transaction.identity else self._journal.name)
                change = settings.change(transaction, chosen, environment, data, self._entropy(128))
                outcome = step.run(transaction, Request(MACHINE, change), self._now(), self._entropy).outcome
                if outcome.verdict != "done":
                    raise EnvironmentFileError(outcome.text)
                self.warnings = [outcome.text] if outcome.code else []
            self.id = transaction.identity
        return self._apply_file() if is_outdated else is_wanted
