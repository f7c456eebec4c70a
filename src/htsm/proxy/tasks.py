"""Calls that the upstream runs as *tasks*: it answers with a task's id, and the result is asked for later.

The client gets the task at once. The proxy follows it too, so that the call ends whether or not the client asks.
Wherever the upstream then gives the client that result, the gate's answer takes its place.
"""

import asyncio
import contextlib
import itertools
from typing import NamedTuple

from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND

from htsm.proxy.connection import Connection
from htsm.proxy.messages import Message, error_response, object_in
from htsm.proxy.session import NotSent, Session

_ENDED = ("completed", "failed", "cancelled")
_SHORTEST_POLL, _USUAL_POLL, _LONGEST_POLL = 0.05, 0.5, 10.0
_KEPT = 1000
_PAUSES_AFTER_FAILURES = (0.1, 0.5, 1, 2, 5, 10, 20, 30, 0)
_Owner = tuple[Session, object]
"""The session in which a task began, and what tells it from a later one with its id."""


def task_in(result: Message) -> Message | None:
    """Protocol 2025-11-25 puts the task in a field, and later ones make it the result."""
    task = result if result.get("resultType") == "task" else object_in(result, "task")
    return task if isinstance(task.get("taskId"), str) and "content" not in result else None


class _Task(NamedTuple):
    own_id: str
    """The upstream's."""
    session: Session
    begun: Message
    """As the client first got it."""
    answer: "asyncio.Future[Message]"
    """The gate's, for the call that has become this task."""


def _bare(task: Message) -> Message:
    return {name: value for name, value in task.items() if name not in ("result", "error", "statusMessage")}


class Tasks:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._numbers = connection, itertools.count(2)
        self._tasks: dict[str, _Task] = {}
        """By the ids that the client has."""
        self._owners: dict[str, _Owner] = {}
        """By the upstream's ids, for the tasks that are being followed."""

    def add(self, task: Message) -> "tuple[Message, asyncio.Future[Message]]":
        """The task as the client is to get it, and where the gate's answer goes."""
        for old in [id for id, each in self._tasks.items() if each.answer.done()][:-_KEPT]:
            del self._tasks[old]
        id = task["taskId"]
        while id in self._tasks:  # A server that has restarted may use an id again.
            id = f"{task['taskId']}-{next(self._numbers)}"
        begun = _bare(task) | {"taskId": id}
        self._tasks[id] = _Task(
            task["taskId"], self._connection.session, begun, asyncio.get_running_loop().create_future()
        )
        return begun, self._tasks[id].answer

    async def follow(self, result: Message, meta: Message) -> Message:
        """The response that the call would have had, if it had not become a task."""
        task = task_in(result) or {}
        owner = self._owners[task["taskId"]] = (self._connection.session, object())
        try:
            return await self._follow(result, task, meta, owner)
        finally:
            if self._owners.get(task["taskId"]) is owner:
                del self._owners[task["taskId"]]

    async def _poll(self, method: str, params: Message, owner: _Owner) -> Message:
        """A server that has restarted may give the task's id to another call, so only its own session is asked."""
        for pause in _PAUSES_AFTER_FAILURES:
            response: Message = {}
            if not owner[0].is_over:
                with contextlib.suppress(NotSent, ConnectionError):
                    response = await self._connection.ask(method, params)
            if owner[0] is not self._connection.session or self._owners.get(params["taskId"]) is not owner:
                break
            if "result" in response:
                return response
            if owner[0].is_over or object_in(response, "error").get("code") in (
                INVALID_PARAMS,
                METHOD_NOT_FOUND,
            ):
                break
            await asyncio.sleep(pause)
        # Once a task has begun, no error shows that it did nothing.
        raise ConnectionError("the MCP server no longer gives its task's result")

    async def _follow(self, result: Message, task: Message, meta: Message, owner: _Owner) -> Message:
        params = {"taskId": task["taskId"]} | ({"_meta": meta} if meta else {})
        if task is not result:
            return await self._poll("tasks/result", params, owner)
        while task.get("status") not in _ENDED or not (
            task.keys() & {"result", "error"} or task is not result
        ):
            hint = task.get("pollIntervalMs", task.get("pollInterval"))
            wanted = hint / 1000 if isinstance(hint, int | float) else _USUAL_POLL
            await asyncio.sleep(min(max(wanted, _SHORTEST_POLL), _LONGEST_POLL))
            task = (await self._poll("tasks/get", params, owner))["result"]
        if isinstance(task.get("result"), dict):
            return {"result": task["result"]}
        raise ConnectionError(
            f"its task was {task['status']}: {object_in(task, 'error').get('message', 'no result')}"
        )

    async def answer(self, request: Message) -> Message:
        """For one of the client's requests about tasks. The upstream is asked only about one that has not ended."""
        method, params = request["method"], object_in(request, "params")
        response = {"jsonrpc": "2.0", "id": request["id"]}
        if method == "tasks/list":
            tasks = [
                _bare(_ended(each)) if each.answer.done() else each.begun for each in self._tasks.values()
            ]
            return response | {"result": {"tasks": tasks}}
        task = self._tasks.get(str(params.get("taskId")))
        if task is None:
            return error_response(
                request["id"], INVALID_PARAMS, "No call of this connection has become that task."
            )
        if method == "tasks/result":
            return await asyncio.shield(task.answer) | response
        if task.session.is_over:
            await asyncio.shield(task.answer)
        if task.answer.done():
            return response | {"result": _ended(task)}
        response = await self._connection.pass_on(request | {"params": params | {"taskId": task.own_id}})
        return (
            response | {"result": await _as_judged(task, response["result"])}
            if "result" in response
            else response
        )

    async def news(self, state: Message) -> Message | None:
        """What the client may be told of a task's new state. None if it is no task of the client's."""
        task = next(
            (each for each in reversed(self._tasks.values()) if each.own_id == state.get("taskId")), None
        )
        return task and await _as_judged(task, state)


async def _as_judged(task: _Task, state: Message) -> Message:
    if state.get("status") not in _ENDED and not state.keys() & {"result", "error"}:
        return state | ({"taskId": task.begun["taskId"]} if "taskId" in state else {})
    await asyncio.shield(task.answer)
    return _ended(task) | (
        {"status": "cancelled"} if state.get("status") == "cancelled" and "result" not in state else {}
    )


def _ended(task: _Task) -> Message:
    """Its last state. From protocol 2026-07-28, that holds the answer."""
    answer = task.answer.result()
    ending = "result" if "result" in answer else "error"
    state = task.begun | {"status": "completed" if ending == "result" else "failed"}
    return state | {"resultType": "complete", ending: answer[ending]} if "resultType" in state else state
