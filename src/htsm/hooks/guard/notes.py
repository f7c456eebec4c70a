"""What is kept between the hook before a call and the hook after it, which are two processes."""

import json
import os

from htsm.accepted import Accepted, short_name
from htsm.hooks.reading import Event


def folder_for(accepted: Accepted, event: Event) -> str:
    return os.path.join(accepted.folder, "calls", short_name(event.thread))


def file_for(accepted: Accepted, event: Event) -> str:
    """Gemini CLI gives a call no id."""
    call = event.text("tool_use_id") or json.dumps([event.tool, event.tool_input], sort_keys=True)
    return os.path.join(folder_for(accepted, event), short_name(call))
