"""Calls that the upstream runs as *tasks*: it answers with a task's id, and the result is asked for later.

The client gets the task at once. The proxy follows it too, so that the call ends whether or not the client asks.
Wherever the upstream then gives the client that result, the gate's answer takes its place.
"""

import asyncio

from mcp_types import INVALID_PARAMS

from htsm.proxy.connection import Connection
from htsm.proxy.messages import Message, error_response, object_in

_ENDED = ("completed", "failed", "cancelled")
_SHORTEST_POLL, _USUAL_POLL, _LONGEST_POLL = 0.05, 0.5, 10.0
_KEPT = 1000


def task_in(result: Message) -> Message | None:
    """Protocol 2025-11-25 puts the task in a field, and later ones make it the result."""
    task = result if result.get("resultType") == "task" else object_in(result, "task")
    return task if isinstance(task.get("taskId"), str) and "content" not in result else None


class Tasks:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._answers: dict[str, asyncio.Future[Message]] = {}

    def expect(self, id: str) -> "asyncio.Future[Message]":
        """For the gate's answer to the call that has become this task."""
        ended = [each for each, answer in self._answers.items() if answer.done()]
        for old in ended[:-_KEPT]:
            del self._answers[old]
        answer = self._answers[id] = asyncio.get_running_loop().create_future()
        return answer

    async def follow(self, result: Message, meta: Message) -> Message:
        """The response that the call would have had, if it had not become a task."""
        task = task_in(result) or {}
        params = {"taskId": task["taskId"]} | ({"_meta": meta} if meta else {})
        if task is not result:
            return _as_run(await self._connection.ask("tasks/result", params))
        while task.get("status") not in _ENDED or not (
            task.keys() & {"result", "error"} or task is not result
        ):
            hint = task.get("pollIntervalMs", task.get("pollInterval"))
            wanted = hint / 1000 if isinstance(hint, int | float) else _USUAL_POLL
            await asyncio.sleep(min(max(wanted, _SHORTEST_POLL), _LONGEST_POLL))
            response = await self._connection.ask("tasks/get", params)
            if "error" in response:
                return _as_run(response)
            task = response["result"]
        if isinstance(task.get("result"), dict):
            return {"result": task["result"]}
        raise ConnectionError(
            f"its task was {task['status']}: {object_in(task, 'error').get('message', 'no result')}"
        )

    async def answer(self, request: Message) -> Message:
        """For one of the client's requests about tasks."""
        method, id = request["method"], object_in(request, "params").get("taskId")
        if method != "tasks/list" and not (isinstance(id, str) and id in self._answers):
            return error_response(
                request["id"], INVALID_PARAMS, "No call of this connection has become that task."
            )
        if method == "tasks/result":
            return await asyncio.shield(self._answers[str(id)]) | {"jsonrpc": "2.0", "id": request["id"]}
        response = await self._connection.pass_on(request)
        if "result" not in response:
            return response
        result = response["result"]
        if method != "tasks/list":
            return response | {"result": await self.as_judged(result, str(id))}
        own = [task for task in result.get("tasks") or () if self.is_own(task)]
        return response | {
            "result": result | {"tasks": [await self.as_judged(task, task["taskId"]) for task in own]}
        }

    def is_own(self, task: Message) -> bool:
        return isinstance(task.get("taskId"), str) and task["taskId"] in self._answers

    async def as_judged(self, task: Message, id: str) -> Message:
        """A task's state, with the gate's answer for its result."""
        has_outcome = bool(task.keys() & {"result", "error"})
        if task.get("status") not in _ENDED and not has_outcome:
            return task
        answer = await asyncio.shield(self._answers[id])
        bare = {
            name: value for name, value in task.items() if name not in ("result", "error", "statusMessage")
        }
        if not has_outcome:
            return bare
        ending = "result" if "result" in answer else "error"
        return bare | {"status": "completed" if ending == "result" else "failed", ending: answer[ending]}


def _as_run(response: Message) -> Message:
    """Once a task has begun, no error shows that it did nothing."""
    if "error" in response:
        raise ConnectionError(f"its task has no result: {response['error'].get('message')}")
    return response
