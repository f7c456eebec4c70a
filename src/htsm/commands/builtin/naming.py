"""The commands that make names real and act on objects: /mint, /do, /bind, /route and /concept."""

from htsm.commands.builtin.actions import make_action
from htsm.commands.builtin.answers import object_answer
from htsm.commands.context import Context
from htsm.commands.layout import columns
from htsm.commands.results import ConceptResult, NameRow, ObjectResult
from htsm.commands.spec import Arg, Command, OneRequest, Spec
from htsm.core import inputs
from htsm.text import brief
from htsm.wire.ids import is_name
from htsm.wire.message import Fields

_LISTED = 1000


class MintCommand(Command[ObjectResult], frozen=True):
    name: str
    fields: Fields = {}
    kind: str | None = None
    new: bool = False
    links: tuple[str, ...] | None = None
    """The fields that are references. None means every string that has the shape of an ID."""


class DoCommand(Command[ObjectResult], frozen=True):
    id: str
    verb: str
    fields: Fields = {}
    links: tuple[str, ...] | None = None


class BindCommand(Command[ObjectResult], frozen=True):
    name: str
    id: str


class RouteCommand(Command[ObjectResult], frozen=True):
    id: str
    path: str | None = None


class ConceptCommand(Command[ConceptResult], frozen=True):
    term: str = ""


def _mint(context: Context, command: MintCommand) -> inputs.Mint:
    action = make_action("MINT", command.name, command.fields, command.links)
    kind = command.kind.upper() if command.kind else None
    return inputs.Mint(action, kind, command.new, context.reader.spans_threads)


def _do(_: Context, command: DoCommand) -> inputs.Act:
    return inputs.Act((make_action(command.verb, command.id, command.fields, command.links),))


def _bind(context: Context, command: BindCommand) -> inputs.Bind:
    return inputs.Bind(command.name, command.id, context.reader.spans_threads)


def _route(context: Context, command: RouteCommand) -> ObjectResult:
    step = context.submit(inputs.Route(command.id, command.path))
    context.runtime.hurry()
    return object_answer(context, command, step)


def _concept(context: Context, command: ConceptCommand) -> ConceptResult:
    term = command.term.strip()
    result = (
        context.answer(ConceptResult, context.submit(inputs.AddConcept(term))) if term else ConceptResult()
    )
    with context.reading() as view:
        found = [*view.concepts(_LISTED), *view.handles(_LISTED)]
    found = [name for name in found if name.bound or is_name(name.name)]
    result.concepts = [name.name for name in found if not name.bound]
    result.names = [NameRow(name.name, name.thread, name.sentence, name.bound) for name in found]
    if not term:
        rows = [(name.name, f"→ {name.bound}" if name.bound else brief(name.sentence, 90)) for name in found]
        result.text = columns(rows) or "No concepts. They come from narratives, or from /concept TERM."
    return result


_FIELDS = Arg("fields", "fields", "", "Values to set: JSON, an ID, or words.")

SPECS = (
    Spec(
        "mint", MintCommand, ObjectResult, OneRequest(_mint, object_answer), "write",
        "Make a concept or a pointer into a real object in the inventory.",
        (
            Arg("name", "word", "NAME", "A name such as THE_CUSTOMER, or an imagined ID.", True, "name"),
            _FIELDS,
            Arg("kind", "option", "KIND", "The kind, if the name does not give it.", completes="kind"),
            Arg("new", "flag", "", "Mint another even though the name is a live handle."),
        ),
        "The object gets a fresh ID, the name lives on as its handle, and work that waited for the name runs.",
        '/mint NEW_TASK title="Call back"',
        tool_group="objects", offers_key=True,
    ),
    Spec(
        "do", DoCommand, ObjectResult, OneRequest(_do, object_answer), "write",
        "Act on an object in the inventory, within its lifecycle.",
        (
            Arg("id", "word", "ID", "The object: an ID or a handle.", True, "reference"),
            Arg("verb", "word", "VERB", "UPDATE, RETIRE, or a verb of its lifecycle.", True, "verb"),
            _FIELDS,
        ),
        example="/do NEW_TASK UPDATE status=DONE",
        tool_group="objects", offers_key=True,
    ),
    Spec(
        "bind", BindCommand, ObjectResult, OneRequest(_bind, object_answer), "write",
        "Point a name at a known object, and release the work that waits for it.",
        (
            Arg("name", "word", "NAME", "A concept or a pointer.", True, "name"),
            Arg("id", "word", "ID", "The known object that it means.", True, "id"),
        ),
        example="/bind THE_CUSTOMER CUSTOMER#Zv82q9",
        tool_group="objects",
    ),
    Spec(
        "route", RouteCommand, ObjectResult, _route, "operator",
        "Declare an outside object, and optionally where its mail goes.",
        (
            Arg("id", "word", "ID", "The ID, exactly as its owner writes it.", True, "reference"),
            Arg("path", "word", "PATH", "A folder. A relative one starts from the home."),
        ),
        example="/route CUSTOMER#Zv82q9 ../crm/inbox",
    ),
    Spec(
        "concept", ConceptCommand, ConceptResult, _concept, lambda command: "write" if command.term else "read",
        "Add a concept, or list the thread's concepts and handles.",
        (Arg("term", "text", "TERM", "Words for something that has no ID yet."),),
        example="/concept the customer",
        tool_group="objects", aliases=("concepts",),
    ),
)  # fmt: skip
