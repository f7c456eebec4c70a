"""Keeping the identity and the environment in the journal in step with the environment file."""

from collections.abc import Callable

from htsm.core.draft import Entropy
from htsm.core.inputs import MACHINE, AddEntry, Request
from htsm.core.registers import LEAST_ID_LENGTH
from htsm.environment.definition import Environment
from htsm.errors import EnvironmentFileError, HtsmError, JournalError
from htsm.journal.journal import Journal
from htsm.runtime import settings, step
from htsm.runtime.home import Home


class Configuration:
    def __init__(
        self, home: Home, journal: Journal, chosen_id: str | None, now: Callable[[], float], entropy: Entropy
    ) -> None:
        self._home, self._journal, self._chosen_id = home, journal, chosen_id
        self._now, self._entropy = now, entropy
        self._file = settings.EnvironmentFile(home)
        self._followed: tuple[int, ...] | None = None
        self.id = ""
        self.created = False
        """The journal had no identity until this gave it one."""
        self.warnings: list[str] = []

    def start(self, id_length: int) -> None:
        """Put the file in force. Raises HtsmError if it cannot be used."""
        self._followed = self._file.stamp()
        if id_length:
            self._lengthen_keys(id_length)
        self._apply_file()
        settings.publish_identity(self._journal.path.parent, self.id)

    def follow(self) -> bool:
        """Take up a changed file, and say whether that changed the rules. A broken one leaves them as they are."""
        stamp = self._file.stamp()
        if stamp == self._followed:
            return False
        try:
            changed = self._apply_file()
        except JournalError:
            raise
        except HtsmError as error:
            if error.code == "in_batch":
                raise
            changed, self.warnings = False, [f"The changed environment file is not in force. {error}"]
        # Only now, or another thread would go on under the old rules meanwhile. Inside a batch it may yet be undone.
        if not (changed and self._journal.in_transaction):
            self._followed = stamp
        return changed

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
        data, self.warnings = self._file.read(), []
        with self._journal.read() as view:
            settings.check_identity(view, self._chosen_id, "--id")
            self.id = view.identity
            if settings.is_current(view, data):
                if self._chosen_id is None:
                    settings.check_identity(view, view.environment.id, "The environment file")
                return False
            if view.identity and not data.strip():
                # An editor may remove or empty the file while it saves, so the last rules stay in force.
                if view.environment != Environment():
                    self.warnings = [
                        f"{self._home.environment} is missing or empty, so the last environment stays in force. "
                        "To clear it, write {} there."
                    ]
                return False
        environment = self._file.load(data) if data else Environment()
        with self._journal.write() as transaction:
            if self._file.read() != data:
                # It was saved again while this waited, and another thread may have put that in force already.
                return self._apply_file()
            if not settings.is_current(transaction, data):
                self.created = self.created or not transaction.identity
                change = settings.change(transaction, self._chosen_id, environment, data, self._entropy(128))
                outcome = step.run(transaction, Request(MACHINE, change), self._now(), self._entropy).outcome
                if outcome.verdict != "done":
                    raise EnvironmentFileError(outcome.text)
                self.warnings = [outcome.text] if outcome.code else []
            self.id = transaction.identity
        return True
