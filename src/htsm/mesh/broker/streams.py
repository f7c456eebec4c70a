"""The two streams and their subjects.

A subject names the host that posts to it, so the broker's permissions can stop one host posing as another.
"""

import json
import re
from typing import NamedTuple

from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.api import DiscardPolicy, RetentionPolicy, StorageType, StreamConfig
from nats.js.errors import APIError, NotFoundError

MAIL = StreamConfig(
    name="HTSM_MAIL",
    subjects=["htsm.mail.*.*"],
    storage=StorageType.FILE,
    retention=RetentionPolicy.WORK_QUEUE,
    # When the stream is full, senders wait. The default would delete mail that nobody has read.
    discard=DiscardPolicy.NEW,
)
MACHINES = StreamConfig(
    name="HTSM_MACHINES",
    subjects=["htsm.machines.*.*.*"],
    storage=StorageType.FILE,
    max_msgs_per_subject=1,
)

_REPLICAS = 3
_NOT_CLUSTERED = 10074


def mail_subject(sender: str, receiver: str) -> str:
    return f"htsm.mail.{sender}.{receiver}"


def claim_subject(host: str, id: str) -> str:
    """The subject of a host's claim. A dot in a key would split it, so dots become `~`, which no key has."""
    return f"htsm.machines.{host}.{id.replace('.', '~').replace('#', '.')}"


def posting_host(subject: str) -> str:
    return subject.split(".")[2]


def claimed_id(subject: str) -> str:
    return "#".join(subject.split(".")[3:]).replace("~", ".")


class MailState(NamedTuple):
    store: str
    """When the stream was made, which tells it from one that was made again after a loss."""
    last: int
    """The position of the newest message that it has ever taken."""
    waiting: dict[str, int]
    """How many of one host's messages wait for each other host."""


async def mail_state(client: Client, sender: str, timeout: float) -> MailState:
    # The client's own `stream_info` drops the time of creation in some of its versions.
    asked = json.dumps({"subjects_filter": mail_subject(sender, "*")}).encode()
    info = json.loads((await client.request(f"$JS.API.STREAM.INFO.{MAIL.name}", asked, timeout)).data)
    if "error" in info:
        APIError.from_error(info["error"])
    waiting = {subject.rpartition(".")[2]: n for subject, n in info["state"].get("subjects", {}).items()}
    return MailState(re.sub(r"\W", "", info["created"]), info["state"]["last_seq"], waiting)


async def ensure(js: JetStreamContext, config: StreamConfig) -> None:
    """A stream that exists is used as it is. A new one has three replicas if the broker is a cluster."""
    try:
        await js.stream_info(str(config.name))
    except NotFoundError:
        try:
            await js.add_stream(config.evolve(num_replicas=_REPLICAS))
        except APIError as error:
            if error.err_code != _NOT_CLUSTERED:
                raise
            await js.add_stream(config.evolve(num_replicas=1))
