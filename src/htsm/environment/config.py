"""The `config` section of the environment file."""

from msgspec import Struct, field

from htsm.environment.durations import Duration


class ModelConfig(Struct, frozen=True, forbid_unknown_fields=True):
    send: tuple[str, ...] = ("*:*",)
    """What a model may send unasked, as `KIND:VERB`."""
    url: str | None = None
    name: str | None = None
    key_env: str = "HTSM_MODEL_KEY"
    """The environment variable that holds the server's key."""
    instructions: str = ""
    steps: int = 20
    retries: int = 3
    timeout: Duration = "2m"
    context: int = 4096
    """The tokens that one prompt and its reply may take."""


class SpawnConfig(Struct, frozen=True, forbid_unknown_fields=True):
    templates: dict[str, str] = {}
    """The environment files that a model may spawn from, by name."""
    limit: int = 10
    """How many machines a model may spawn."""
    folder: str = ".."


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    outbox: str = "outbox"
    trusted: tuple[str, ...] = ("ENVIRONMENT",)
    concept_ttl: Duration = "30m"
    concept_limit: int = 1000
    id_length: int = 6
    hold_ttl: Duration = "7d"
    hold_limit: int = 100
    """Held work for each author."""
    settle: Duration = "200ms"
    hop_limit: int = 32
    cascade_limit: int = 1000
    """The rule steps that one input may cause, and the messages that one cascade may cause here."""
    handler_attempts: int = 5
    checks: dict[str, tuple[str, ...]] = {}
    check_timeout: Duration = "10m"
    surface_budgets: dict[str, int] = {}
    """Sizes in bytes beyond which `/audit` reports a surface."""
    model: ModelConfig = field(default_factory=ModelConfig)
    spawn: SpawnConfig = field(default_factory=SpawnConfig)
