"""The process that makes the page's long views: searches, lists, trends, overlays and reports.

It reads questions from standard input and writes answers to standard output, until its input ends. A question is
MessagePack, and an answer is what goes to the browser. `searching.py` is the daemon's side.
"""

import functools
import logging
import pkgutil
import signal
import struct
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from lineside.config import Config, parse
from lineside.core.errors import UserError
from lineside.core.status import Status
from lineside.core.taught import ModelInForce
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.journal.reader import Journal
from lineside.journal.search import Search

QUESTION_HEAD = struct.Struct(">I")  # the length of what follows, in bytes
ANSWER_HEAD = struct.Struct(">I?")  # the same, and whether that is the reason for a refusal


class ConfigInForce(Struct, frozen=True):
    """What the daemon's configuration was made from. The file may have been edited since."""

    content: bytes
    path: str
    box: str
    taught: tuple[ModelInForce, ...]


class SearchQuestion(Struct, frozen=True, kw_only=True):
    view: str  # "module:function"
    query: dict[str, str]
    data_dir: str
    config: ConfigInForce
    status: Status
    standing: list[int]


@functools.lru_cache(1)
def _parsed(config: ConfigInForce) -> Config:
    return parse(config.content, Path(config.path), config.box, config.taught)


def _make_view(question: SearchQuestion) -> bytes:
    """Return a document as it is, and any other view as JSON. Raises UserError."""
    view = pkgutil.resolve_name(question.view)
    with Journal(Path(question.data_dir)) as journal:
        context = ViewContext(Search(journal), _parsed(question.config), question.status, question.standing)
        shown = view(context, Query(question.query))
    return shown.encode() if isinstance(shown, str) else msgspec.json.encode(shown)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if the daemon has gone, end without a traceback
    logging.basicConfig(format="the page: %(message)s")
    questions, answers = sys.stdin.buffer, sys.stdout.buffer
    while head := questions.read(QUESTION_HEAD.size):
        [length] = QUESTION_HEAD.unpack(head)
        question = msgspec.msgpack.decode(questions.read(length), type=SearchQuestion)
        try:
            body, is_refusal = _make_view(question), False
        except UserError as error:
            body, is_refusal = str(error).encode(), True
        answers.write(ANSWER_HEAD.pack(len(body), is_refusal) + body)
        answers.flush()


if __name__ == "__main__":
    main()
