"""Takes the steps of teaching over HTTP. docs/teaching.md describes the request."""

import asyncio
import concurrent.futures
import logging
import threading
from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from lineside.config import Config
from lineside.config.taught_file import read_taught
from lineside.core.errors import UserError
from lineside.core.events import Text
from lineside.daemon.answers import Answer
from lineside.daemon.box import Box
from lineside.daemon.teaching import LineBySocket
from lineside.daemon.web.guard import Guard
from lineside.daemon.web.views.teaching_curves import MAX_CURVES
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.teaching.steps import Teacher
from lineside.teaching.stretch import ChosenCurves, StretchChoice, read_stretch
from lineside.teaching.subjects import choose_subject

log = logging.getLogger(__name__)

_Number = Annotated[int, Meta(ge=1, le=2**62)]


class TeachRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    step: Literal["strike", "put-back", "accept", "train", "try", "activate", "discard", "rollback"]
    by: Text = ""
    source: Text = ""
    program: Text = ""
    records: tuple[_Number, _Number] | None = None  # the first and the last of a stretch
    reason: Text = ""
    model: _Number | None = None
    anyway: bool = False


async def teach(request: web.Request, box: Box, guard: Guard) -> Answer:
    """Take the request's step. Training is answered once it has begun. Raises UserError, or the guard's refusal."""
    try:
        asked = msgspec.json.decode(await request.read(), type=TeachRequest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UserError(f"the request is not valid: {error}") from error
    if not (by := guard.require(request, "teach", asked.by.strip())):
        raise UserError("give your name, as `by`")
    config = box.config()
    answer: concurrent.futures.Future[str] = concurrent.futures.Future()
    answer.set_running_or_notify_cancel()  # a browser that has gone does not call the step off

    def run() -> None:
        try:
            _take_step(config, asked, by, answer.set_result)
        except Exception as error:
            if answer.done():  # training has failed, and the program's status says so
                log.error("teaching: %s", error, exc_info=not isinstance(error, UserError))
            else:
                answer.set_exception(error)

    # Not one of asyncio's threads, for which a daemon that is stopping would wait until training has ended.
    threading.Thread(target=run, name="teaching", daemon=True).start()
    words = await asyncio.wrap_future(answer)
    return Answer(words, words)


def _take_step(config: Config, asked: TeachRequest, by: str, answer: Callable[[str], None]) -> None:
    with Journal(config.data_dir) as journal:
        search = Search(journal)
        subject = choose_subject(config, search, read_taught(config.data_dir), None, asked.source, asked.program)
        first_seq, last_seq = asked.records or (0, 0)
        choice = StretchChoice(first_seq=first_seq, last_seq=last_seq, newest=MAX_CURVES)
        chosen = read_stretch(search, subject, choice) if asked.records else None
    teacher = Teacher(config, LineBySocket(config.data_dir), subject, by)

    def stretch() -> ChosenCurves:
        if not chosen or not chosen.curves or chosen.has_older:
            raise UserError(f"this step needs `records` with from 1 to {MAX_CURVES} tightenings of {subject.words()}")
        return chosen

    def model() -> int:
        if asked.model is None:  # with it, a request that is sent twice cannot take two steps
            raise UserError("this step needs the number of its `model`")
        return asked.model

    match asked.step:
        case "strike":
            answer(teacher.strike_out(stretch().curves))
        case "put-back":
            answer(teacher.put_back(stretch().curves))
        case "accept":
            answer(teacher.accept_alarms(stretch(), asked.reason))
        case "train":
            teacher.train(stretch(), on_begun=lambda: answer("Training has begun. The line is judged as before."))
        case "try":
            answer(teacher.try_in_shadow(model()))
        case "activate":
            answer(teacher.activate(model(), asked.anyway))
        case "discard":
            answer(teacher.discard(model()))
        case "rollback":
            answer(teacher.roll_back(model()))
