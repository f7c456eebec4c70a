"""Choosing the transition that an action asks for, and saying what an object allows."""

from htsm.core.inputs import Author
from htsm.core.outcome import Refusal
from htsm.core.records import Object
from htsm.core.rules.scope import Scope
from htsm.environment.definition import Environment, ObjectType, Transition
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.templates import fill_text
from htsm.remedies import Advice
from htsm.text import brief, listed
from htsm.wire.ids import kind_of


def lifecycle_of(environment: Environment, target: Object) -> ObjectType | None:
    declared = environment.types.get(kind_of(target.id)) if target.memory == "inventory" else None
    return declared if declared and declared.initial else None


def state_of(target: Object) -> str:
    return str(target.fields.get("status", "without a status"))


def is_stranded(declared: ObjectType, target: Object) -> bool:
    """Whether the object is in a state that the rules no longer have."""
    return state_of(target) not in declared.leaving


def is_editable(declared: ObjectType, state: str) -> bool:
    return state == declared.initial if declared.editable is None else state in declared.editable


def allowed_verbs(environment: Environment, target: Object, author: Author) -> list[str] | None:
    """The verbs open to an author now, guards aside. None if no lifecycle limits them."""
    if target.retired:
        return []
    declared = lifecycle_of(environment, target)
    if declared is None:
        return None
    operator = author.role == "operator"
    if is_stranded(declared, target):
        return ["UPDATE", "RETIRE"] if operator else []
    state = state_of(target)
    leaving = declared.leaving[state]
    verbs = [verb for verb, rules in leaving.items() if any(author.fits(rule.by) for rule in rules)]
    if is_editable(declared, state) and "UPDATE" not in leaving:
        verbs.append("UPDATE")
    return list(dict.fromkeys([*verbs, "RETIRE"] if operator else verbs))


def _otherwise(rule: Transition, seen: Scope) -> str:
    return brief(fill_text(rule.otherwise, seen, unset="(not set)"), 2000)


class TransitionChooser:
    """Chooses among the transitions that leave one object's state, for one author."""

    def __init__(
        self, environment: Environment, declared: ObjectType, target: Object, author: Author
    ) -> None:
        self._environment, self._target, self._author = environment, target, author
        self.state = state_of(target)
        self.leaving = declared.leaving.get(self.state, {})

    def refusal(self, code: str, why: str | Advice) -> Refusal:
        verbs = allowed_verbs(self._environment, self._target, self._author) or []
        text = f" {self._target.id} is {self.state}; it allows {listed(verbs) or 'nothing'}"
        who = "" if self._author.role == "operator" else f" for the role {self._author.role}"
        return Refusal(code, Advice(why, text, who, "."), id=self._target.id, allowed=verbs)

    def has(self, verb: str) -> bool:
        return verb in self.leaving

    def first(self, verb: str, seen: Scope) -> Transition | None:
        """The first transition that admits the author and whose guard holds."""
        for rule in self.leaving.get(verb, ()):
            if self._author.fits(rule.by):
                try:
                    if seen.passes(rule.guard):
                        return rule
                except GuardError as error:
                    cause = str(error).rstrip(".")
                    why = f"{_otherwise(rule, seen)} (This could not be checked: {cause}.)"
                    raise self.refusal(
                        "guard_error", why if rule.otherwise else f"{verb} is refused: {cause}."
                    ) from None
        return None

    def by_verb(self, verb: str, seen: Scope) -> Transition:
        if chosen := self.first(verb, seen):
            return chosen
        rules = self.leaving.get(verb, [])
        if guarded := [rule for rule in rules if rule.guard and self._author.fits(rule.by)]:
            words = [_otherwise(rule, seen) for rule in guarded if rule.otherwise]
            needs = f"{verb} needs {listed((rule.guard or '' for rule in guarded), 'or')}."
            raise self.refusal("guard", " ".join(dict.fromkeys(words)) or needs)
        if rules:
            admitted = dict.fromkeys(who for rule in rules for who in rule.by or ())
            raise self.refusal("forbidden", f"{verb} is for {listed(admitted, 'or')}.")
        raise self.refusal("no_transition", f"{verb} is not possible now.")

    def by_state(self, wanted: object, seen: Scope) -> Transition:
        """The transition behind `status = wanted`.

        Each verb that can lead there is tried as if it had been written. Picking a transition by its
        destination alone would skip an earlier one that diverts the same verb elsewhere.
        """
        verbs = [verb for verb, rules in self.leaving.items() for rule in rules if rule.to == wanted]
        for verb in verbs:
            chosen = self.first(verb, seen.with_verb(verb))
            if chosen and chosen.to == wanted:
                return chosen
        if verbs and not self.first(verbs[0], seen):
            self.by_verb(verbs[0], seen)
        raise self.refusal("no_transition", f"Nothing leads to {wanted} now.")
