"""The `config` section of the environment file."""

from typing import Annotated, Any, Literal

from msgspec import Struct, field

from htsm.environment.descriptions import doc
from htsm.environment.durations import Duration

SURFACE_PATHS = {
    "map": "state/map.yaml",
    "scratch": "state/scratch.md",
    "evidence": "state/evidence.jsonl",
    "plan": "notes/implementation-plan.md",
    "system": "notes/current-system-map.md",
    "handoff": "notes/fresh-workspace-handoff.md",
}
"""Where each surface is, unless `surfaces` moves it."""


class ModelConfig(Struct, frozen=True, forbid_unknown_fields=True):
    send: Annotated[
        tuple[str, ...],
        doc("What a model may send unasked, as KIND:VERB; either may be *."),
    ] = ("*:*",)
    url: Annotated[str | None, doc("The base URL of an OpenAI-compatible server.")] = None
    name: Annotated[str | None, doc("The model's name on that server.")] = None
    key_env: Annotated[str, doc("The environment variable that holds the server's key.")] = "HTSM_MODEL_KEY"
    instructions: Annotated[str, doc("Text added to the model's prompt.")] = ""
    steps: Annotated[int, doc("The most steps in one run.")] = 20
    retries: Annotated[int, doc("How often an unusable reply is asked for again.")] = 3
    timeout: Annotated[Duration, doc("How long one reply may take.")] = "2m"
    context: Annotated[int, doc("The tokens that one prompt and its reply may take.")] = 4096
    reply_tokens: Annotated[
        int | None,
        doc("The most tokens for one reply, thinking included. Default: raised as far as a model needs."),
    ] = None
    parameters: Annotated[
        dict[str, Any],
        doc('More for each request, like {"reasoning_effort": "low"}. A null leaves one out.'),
    ] = {}
    own_words: Annotated[
        bool,
        doc("Lets a reply to mail end with the model's own words, which nothing can check."),
    ] = False


class SpawnConfig(Struct, frozen=True, forbid_unknown_fields=True):
    templates: Annotated[
        dict[str, str],
        doc("The environment files that a model may spawn from, by name."),
    ] = {}
    limit: Annotated[int, doc("How many machines a model may spawn.")] = 10
    folder: Annotated[str, doc("Where their homes are made.")] = ".."


class ToolsConfig(Struct, frozen=True, forbid_unknown_fields=True):
    unlisted: Annotated[
        Literal["approve", "refuse", "pass"], doc("What becomes of a call to a tool that has no entry.")
    ] = "approve"
    mode: Annotated[
        Literal["enforce", "observe"], doc("observe lets every call run, and records what enforce would do.")
    ] = "enforce"
    fails: Annotated[
        str | None, doc("A guard over result and tool: true for an error that comes as ordinary output.")
    ] = None
    unsure: Annotated[
        str | None,
        doc("A guard over result and tool: true for an error after which a write may have happened."),
    ] = None
    succeeds: Annotated[
        str | None, doc("A guard over result and tool: true for a success that looks like an error.")
    ] = None
    size_limit: Annotated[
        int, doc("The bytes that are stored of a call's arguments, result or any one field.")
    ] = 65536
    patience: Annotated[Duration, doc("How long a write waits for another that names the same object.")] = (
        "1m"
    )


class AuthConfig(Struct, frozen=True, forbid_unknown_fields=True):
    issuer: Annotated[str, doc("The provider's URL, exactly as its tokens give it.")]
    audience: Annotated[str, doc("What a token must name as its audience.")]
    roles: Annotated[
        dict[Literal["app", "operator", "sender"], tuple[str, ...]], doc("The groups that have each role.")
    ]
    name_claim: Annotated[str, doc("The claim that holds the caller's name.")] = "sub"
    groups_claim: Annotated[str, doc("The claim that holds the caller's groups.")] = "groups"


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    outbox: Annotated[str, doc("The folder for mail that has no route.")] = "outbox"
    trusted: Annotated[
        tuple[str, ...],
        doc("Senders that may introduce IDs and report on any outside object."),
    ] = ("ENVIRONMENT",)
    read: Annotated[
        Literal["all", "own"],
        doc("Whether an untrusted sender, or a model in a thread, sees all objects or only its thread's."),
    ] = "own"
    concept_ttl: Annotated[Duration, doc("How long an unused concept or handle lives.")] = "30m"
    concept_limit: Annotated[int, doc("How many concepts are kept.")] = 1000
    id_length: Annotated[int, doc("The length of a minted key.")] = 6
    hold_ttl: Annotated[Duration, doc("How long held work waits.")] = "7d"
    hold_grace: Annotated[
        Duration,
        doc("How long after a model's work is held on an unknown ID a report on that ID still releases it."),
    ] = "0s"
    hold_limit: Annotated[int, doc("How much work may be held for each author.")] = 100
    settle: Annotated[
        Duration,
        doc("How long a file in the inbox must be still before it is taken."),
    ] = "200ms"
    encoding: Annotated[
        str | None,
        doc(
            "The code page of incoming mail that is not Unicode, like cp1252. Default: such mail is rejected."
        ),
    ] = None
    hop_limit: Annotated[int, doc("Where mail caused by mail stops.")] = 32
    # Each machine counts only the messages that it sends itself.
    cascade_limit: Annotated[
        int,
        doc("The rule steps that one input may cause, and the messages that one cascade may."),
    ] = 1000
    handler_attempts: Annotated[
        int,
        doc("How often a failing handler is tried before it waits in /pending."),
    ] = 5
    checks: Annotated[
        dict[str, tuple[str, ...]],
        doc("What /verify may run, by name: a program and its arguments."),
    ] = {}
    check_timeout: Annotated[Duration, doc("How long a check may run.")] = "10m"
    surface_budgets: Annotated[
        dict[str, int],
        doc("Sizes in bytes beyond which /audit reports a surface."),
    ] = {}
    surfaces: Annotated[
        dict[str, str],
        doc('Other paths for the surfaces, from the home, like {"map": "docs/map.yaml"}.'),
    ] = {}
    map_keys: Annotated[
        dict[str, str],
        doc('Other names for the keys of the map, like {"mission": "objective", "owner": "ignore"}.'),
    ] = {}
    keep_prompts: Annotated[
        int,
        doc("How many of the user's prompts to a coding agent the packet shows; 0 keeps none."),
    ] = 5
    notify: Annotated[
        str | tuple[str, ...] | None,
        doc(
            "Who is told when something begins to wait for the operator: addresses, URLs, or $VARIABLES with URLs."
        ),
    ] = None
    url: Annotated[
        str | None, doc("Where operators open the inspector, for the links that notify sends.")
    ] = None
    route_tokens: Annotated[
        dict[str, str],
        doc("By a URL that mail goes to: the environment variable that holds the token to send with it."),
    ] = {}
    auth: Annotated[
        AuthConfig | None, doc("An OpenID Connect provider whose tokens the service accepts.")
    ] = None
    model: Annotated[
        ModelConfig,
        doc("What a model may send, and the server that runs it."),
    ] = field(default_factory=ModelConfig)
    tools: Annotated[
        ToolsConfig,
        doc("How the gate treats tool calls."),
    ] = field(default_factory=ToolsConfig)
    spawn: Annotated[
        SpawnConfig,
        doc("The machines that a model may start."),
    ] = field(default_factory=SpawnConfig)

    @property
    def notified(self) -> tuple[str, ...]:
        return (self.notify,) if isinstance(self.notify, str) else self.notify or ()
