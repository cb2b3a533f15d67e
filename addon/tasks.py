"""Work that needs the server, written once for both the window and scripts.

A task is a generator. It yields a `Step` for each request and is resumed with the finished ticket.
Undo may run between steps, so a task keeps no reference to Blender data across a yield.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import bpy

from .link import State, link
from .wire.client import Client, ServerError, Ticket
from .wire.messages import Cancel, Request


class UserError(Exception):
    """The scene is not ready for what was asked. The text says what to do."""


@dataclass(frozen=True)
class Step:
    request: Request | Ticket  # or the ticket of one that was left running
    index: int = 0
    count: int = 1
    until_live: bool = False  # resume the task as soon as the job has a model to show
    finishes_when_cancelled: bool = False  # Cancel ends the request, and the task goes on

    def send(self, client: Client) -> Ticket:
        return self.request if isinstance(self.request, Ticket) else client.send(self.request)


Task = Generator[Step, Ticket, str]
"""Returns a few words on what it did."""

FAILURES = (UserError, ServerError, OSError)


def run_to_end(task: Task, client: Client) -> str:
    try:
        step = next(task)
        while True:
            step = task.send(client.wait(step.send(client)))
    except StopIteration as end:
        return str(end.value)
    finally:
        task.close()


class Work(Protocol):
    """What runs beside the UI. `Job` says what each member means."""

    cancelled: bool

    @property
    def live(self) -> bool: ...

    @property
    def progress(self) -> tuple[float, str]: ...

    def cancel(self) -> None: ...

    def advance(self) -> str | None: ...

    def close(self) -> None: ...


class Job:
    """A task that runs beside the UI. There is one at a time."""

    current: ClassVar[Work | None] = None
    timer: ClassVar[Any] = None  # that wakes its operator

    def __init__(self, label: str, task: Task) -> None:
        self._label, self._task = label, task
        self._step = next(task)
        self._ticket: Ticket | None = None
        self._sent: list[Ticket] = []  # those that may be open
        self.cancelled = False

    @property
    def live(self) -> bool:
        """Whether a model is changing under its pictures."""
        return any(ticket.live and not ticket.reply for ticket in self._sent)

    def cancel(self) -> None:
        if self._step.finishes_when_cancelled:
            self._cancel_requests()
        else:
            self.cancelled = True

    @property
    def progress(self) -> tuple[float, str]:
        if not self._ticket:
            return 0.0, link.status
        step, now = self._step, self._ticket.progress
        text = f"{self._label} {step.index + 1} of {step.count}" if step.count > 1 else now.stage
        return (step.index + now.fraction) / step.count, text

    def advance(self) -> str | None:
        """The task's result, once it has one."""
        if self._ticket and (self._ticket.reply or (self._step.until_live and self._ticket.live)):
            self._ticket.check()
            try:
                self._step, self._ticket = self._task.send(self._ticket), None
            except StopIteration as end:
                return str(end.value)
        if not self._ticket and (client := _client_if_ready()):
            self._ticket = self._step.send(client)
            self._sent = [t for t in self._sent if not t.reply and t is not self._ticket]
            self._sent.append(self._ticket)
        return None

    def close(self) -> None:
        self._cancel_requests()
        self._task.close()

    def _cancel_requests(self) -> None:
        for ticket in self._sent:
            if link.client and not ticket.reply:
                link.client.send(Cancel(ticket.id))


def end_job() -> None:
    """Blender drops a running operator without a word when its add-on is disabled."""
    context: Any = bpy.context
    job, timer, Job.current, Job.timer = Job.current, Job.timer, None, None
    if timer:
        context.window_manager.event_timer_remove(timer)
    if job:
        job.close()


def _client_if_ready() -> Client | None:
    if link.state in (State.STOPPED, State.WAITING):
        raise ServerError(link.error or "The server was stopped.")
    return link.client


class JobOperator(bpy.types.Operator):
    """Works beside the UI if the user invoked it, and to its end if a script called it."""

    @property
    def beside_ui(self) -> bool:
        return self.options.is_invoke and not bpy.app.background

    def begin(self, context: Any) -> Work:
        raise NotImplementedError

    def run(self, context: Any) -> str:
        raise NotImplementedError

    def execute(self, context: Any) -> Any:
        try:
            if Job.current:
                raise UserError("Another job is running. Wait for it, or cancel it.")
            link.error = ""
            if self.beside_ui:
                Job.current = self.begin(context)
                Job.timer = context.window_manager.event_timer_add(0.03, window=context.window)
                context.window_manager.modal_handler_add(self)
                return {"RUNNING_MODAL"}
            self.report({"INFO"}, self.run(context))
        except FAILURES as error:
            return self._fail(error)
        return {"FINISHED"}

    def modal(self, context: Any, event: Any) -> Any:
        job = Job.current
        if job is None or job.cancelled:
            self.cancel(context)
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        running = False
        try:
            if (result := job.advance()) is None:
                running = True
                return {"PASS_THROUGH"}
        except FAILURES as error:
            return self._fail(error)
        finally:
            if not running:
                self.cancel(context)
        self.report({"INFO"}, result)
        return {"FINISHED"}

    def cancel(self, context: Any) -> None:
        """Blender calls this too, when a file is loaded or the window closes."""
        end_job()

    def _fail(self, error: Exception) -> set[str]:
        link.error = str(error)
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}


class TaskOperator(JobOperator):
    def task(self, context: Any) -> Task:
        raise NotImplementedError

    def begin(self, context: Any) -> Work:
        link.start()
        return Job(self.bl_label, self.task(context))

    def run(self, context: Any) -> str:
        link.tick()  # notices a server that has gone since the last call
        link.start()
        while not (client := _client_if_ready()):
            link.tick(0.05)
        return run_to_end(self.task(context), client)
