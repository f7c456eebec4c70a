"""The first question: which steps does the request ask for?"""

from functools import partial

from htsm.commands.context import Context
from htsm.core.records import Mail
from htsm.core.turns import TurnProgress
from htsm.driver import memory, prompt
from htsm.driver.asking import Asker
from htsm.driver.candidates import MOST_CANDIDATES, Candidates
from htsm.driver.choices import CHANGING, Choices, Step, word_for_kind
from htsm.driver.examples import kinds_to_create, plans
from htsm.driver.parts import in_context, parts_to_replan
from htsm.driver.protocol import ChatMessage
from htsm.driver.wishes import has_lookalikes, wanted_kind
from htsm.wire.ids import kind_of

MOST_EXAMPLES = 40
_EXAMPLES_STEP = 256
"""The room for examples changes in steps this large, so that the server's cache of them mostly holds."""


class Planner:
    """The prompt and the choices for a plan, from the state as it is now."""

    def __init__(self, context: Context, request: str, mail: Mail | None, progress: TurnProgress) -> None:
        self._context, self._request, self._mail, self._progress = context, request, mail, progress
        self._environment = context.runtime.environment

    def _candidates(self, room: int) -> Candidates:
        with self._context.reading() as view:
            sender, most = (
                self._mail.sender if self._mail else None,
                max(4, min(MOST_CANDIDATES, room // 112)),
            )
            return Candidates.for_turn(view, self._request, sender, self._progress.touched, most)

    def _essentials(self, request: str, room: int) -> tuple[ChatMessage, list[ChatMessage]]:
        """What comes before the examples, and what comes after them."""
        is_news = self._progress.count or memory.has_surfaces(self._context)
        packet = memory.packet(self._context, room // 5) if is_news else ""
        state = prompt.state(packet, self._candidates(room), self._mail.sender if self._mail else None)
        work = prompt.work(request, self._progress, room // 4)
        return prompt.opening(self._environment, room // 5), [*state, *work]

    def is_crowded(self, room: int) -> bool:
        """Whether little of the room is left for examples."""
        opening, rest = self._essentials(self._request, room)
        return room - prompt.size([opening, *rest]) < room // 4

    def _messages(self, request: str, room: int) -> list[ChatMessage]:
        opening, rest = self._essentials(request, room)
        left = room - prompt.size([opening, *rest])
        for count in range(MOST_EXAMPLES, -1, -2):
            examples = prompt.shown(plans(self._environment, count))
            if prompt.size(examples) <= left - left % _EXAMPLES_STEP:
                break
        return [opening, *examples, *rest]

    def _choices(self, candidates: Candidates) -> Choices:
        environment, mail, choices = self._environment, self._mail, Choices(self._environment)
        owned = list(dict.fromkeys(kind_of(each.id) for each in candidates.all if each.owned))
        untyped = [kind for kind in sorted(owned) if kind not in environment.types]
        # A sender who has nothing here cannot be asking to change it.
        choices.acting([kind for kind in environment.types if kind in owned or not mail] + untyped)
        # A narrative beside a MINT tells of that object.
        if not (mail and "MINT " in mail.summary):
            choices.creating([*kinds_to_create(environment), *untyped])
        others = [each for each in candidates.all if not (mail and each.id == mail.sender)]
        if others or not mail:
            choices.sending()
        if any(not each.owned for each in others):
            choices.delegating()
        choices.looking_further(with_search=not candidates.complete)
        # The surfaces are shared, so what an outsider's mail says must not be written on them.
        if self._context.reader.keeps_surfaces:
            choices.remembering()
        if not mail or environment.config.model.own_words:
            choices.concluding()
        return choices

    def ask(self, asker: Asker) -> list[Step]:
        """A `continue` is kept only at the end of a plan that does something, or the turn might never end."""
        choices = self._choices(self._candidates(asker.room))

        def plan_for(text: str) -> list[Step]:
            messages = partial(self._messages, text)
            return asker.ask(messages, choices.schema(), choices.read, choices.schema(single=True))

        steps = plan_for(self._request)
        if not self._progress.count and (parts := parts_to_replan(self._environment, self._request, steps)):
            steps = [in_context(step, part) for part in parts for step in plan_for(part)]
        kept: list[Step] = []
        for step in steps:
            if step.sort != "continue" and (step.sort == "create" or step not in kept[-1:]):
                kept.append(step)
        sorts = {step.sort for step in steps}
        goes_on = "continue" in sorts and "conclude" not in sorts and sorts & {*CHANGING, "show", "search"}
        if goes_on:
            return [*kept, Step("continue")]
        return [*self._overlooked(asker, kept), *kept] or [Step("other")]

    def _overlooked(self, asker: Asker, plan: list[Step]) -> list[Step]:
        """The new object that a request wants, although its plan is only questions and small talk."""
        is_idle = all(step.sort in ("show", "thanks", "other", "conclude") for step in plan)
        is_all_news = not self._progress.count and not (self._mail and self._mail.summary)
        if not (is_idle and is_all_news and has_lookalikes(self._environment)):
            return []
        kind = wanted_kind(asker, self._environment, self._request)
        if kind is None or not self._environment.types[kind].lookalikes:
            return []
        return [Step("create", word_for_kind(self._environment, kind), kind, is_wished=True)]
