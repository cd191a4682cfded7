"""A model: one ONNX file, and the card inside it.

The file holds a graph for each program, or for each group of a program's positions. It takes `features` (float32, a
row for each record) and, if there are several graphs, `program` (an int64 scalar: the place in `Card.graphs`).
"""

import hashlib
import math
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from lineside.core.errors import UserError
from lineside.core.records import program_key

FORMAT_VERSION = 2  # 2 added models by position, and further scores of a tightening; 1 opens as it is
CARD_KEY = "lineside.card"
SEAL_KEY = "lineside.sha256"  # of the file with this value set to BLANK_SEAL: a flipped weight would still load
BLANK_SEAL = "0" * 64
ANY_PROGRAM = ""  # the key of a model whose training data named no program

T = TypeVar("T")


class Calibration(Struct, frozen=True, kw_only=True):
    """The thresholds of one score. A score above `thresholds[i]` comes once in `every[i]` good records."""

    every: list[float]  # rising
    thresholds: list[float]
    proven_every: float  # what the held-out records show; past it the tail is extrapolated

    def threshold(self, every: float) -> float:
        """Return the score that one good record in `every` passes."""
        return float(np.interp(math.log(every), np.log(self.every), self.thresholds))


class Fitness(Struct, frozen=True, kw_only=True):
    """Training's verdict on a model, in whole sentences that need no statistics to read."""

    fit_to_use: bool
    why: str
    next_step: str

    def headline(self) -> str:
        return "Fit to use." if self.fit_to_use else "Not fit to use."

    def words(self) -> str:
        """Return the whole verdict as one paragraph."""
        return f"{self.headline()} {self.why} Next: {self.next_step}"


class ProgramCard(Struct, frozen=True, kw_only=True):
    """What was learned of one program, or of some of its positions."""

    labels: list[str] = []
    calibrations: dict[str, Calibration] = {}  # by score
    settings: dict[str, Any] = {}  # the kind's own: feature settings, the good band
    trained_on: dict[str, Any] = {}  # counts
    performance: dict[str, Any] = {}  # on data that it was not fitted to
    fitness: Fitness | None = None  # format 1 has none
    false_alarm_every: float | None = None  # only where it was trained for another budget than the file's
    # A program whose positions differ has only its `fitness` and these, each with the `positions` that it judges.
    by_position: list["ProgramCard"] = []
    positions: list[str] = []

    def graphs(self) -> list["ProgramCard"]:
        """Return the cards of this program that have a graph each."""
        return self.by_position or [self]


class Card(Struct, frozen=True, kw_only=True):
    """All that a model file says about itself."""

    format_version: int = FORMAT_VERSION
    kind: str
    channels: list[str]
    units: dict[str, str] = {}
    false_alarm_every: float
    data: str  # what it was trained on, in words and without paths
    simulated: bool
    programs: dict[str, ProgramCard]
    any_program_remains: bool = False  # named programs were added to a model for ANY_PROGRAM, which serves the rest

    def graphs(self) -> list[ProgramCard]:
        """Return the card of each graph, in the order of the graphs in the file."""
        return [card for program in self.programs.values() for card in program.graphs()]

    def serves_any_program(self) -> bool:
        """Whether a program that is not listed is judged, by the model under ANY_PROGRAM."""
        return self.any_program_remains or list(self.programs) == [ANY_PROGRAM]


class _Version(Struct):
    """All of a card that is read before its format is known to be readable."""

    format_version: int


def sealed(content: bytes) -> bytes:
    """Fill in the blank seal of a serialised model."""
    before, _, after = content.rpartition(BLANK_SEAL.encode())
    return before + hashlib.sha256(content).hexdigest().encode() + after


class Model:
    """A model file that has been checked and loaded. Raises UserError if it is damaged or too new."""

    loaded: ClassVar[WeakValueDictionary[str, "Model"]] = WeakValueDictionary()  # by SHA-256, while in use

    def __init__(self, content: bytes, name: str) -> None:
        self.name, self.content = name, content
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.session = open_session(content, name)
        metadata = self.session.get_modelmeta().custom_metadata_map
        if CARD_KEY not in metadata:
            raise UserError(f"{name}: this ONNX file has no lineside card; make models with `lineside train`")
        try:
            version = msgspec.json.decode(metadata[CARD_KEY], type=_Version).format_version
            if version > FORMAT_VERSION:
                raise UserError(f"{name}: model format {version} needs a newer lineside; this reads {FORMAT_VERSION}")
            self.card = msgspec.json.decode(metadata[CARD_KEY], type=Card)
        except msgspec.DecodeError as error:
            raise UserError(f"{name}: the model's card is damaged: {error}") from error
        if sealed(content.replace(metadata.get(SEAL_KEY, BLANK_SEAL).encode(), BLANK_SEAL.encode())) != content:
            raise UserError(f"{name}: the model is damaged: it does not match its own checksum")
        self.loaded[self.sha256] = self
        self.graph_cards = self.card.graphs()
        self._first_graph: dict[str, int] = {}  # by program
        self._programs: dict[str, str] = {}  # the card's spelling of each `program_key`
        place = 0
        for program, card in self.card.programs.items():
            self._programs.setdefault(program_key(program), program)
            self._first_graph[program] = place
            place += len(card.graphs())

    def program_for(self, program: str) -> str | None:
        """Return the program in the card that judges records of this one, or None if none does."""
        if (known := self._programs.get(program_key(program))) is not None:
            return known
        if self.card.serves_any_program():
            return ANY_PROGRAM
        if not program and len(self.card.programs) == 1:
            return next(iter(self.card.programs))
        return None

    def goes_by_position(self, program: str) -> bool:
        """Whether this program's positions have models of their own."""
        known = self.program_for(program)
        return known is not None and bool(self.card.programs[known].by_position)

    def fitted(self, program: str, position: str = "") -> "Fitted | None":
        """Return what judges this program at this position, or None if it was not trained."""
        if (known := self.program_for(program)) is None:
            return None
        card = self.card.programs[known]
        for place, own in enumerate(card.graphs(), self._first_graph[known]):
            if not card.by_position or program_key(position) in own.positions:
                return Fitted(self, place)
        return None


class Fitted:
    """One of a model's graphs, with its card."""

    def __init__(self, model: Model, place: int) -> None:
        self.model, self.card = model, model.graph_cards[place]
        self._select = {"program": np.array(place, np.int64)} if len(model.graph_cards) > 1 else {}

    def settings(self, shape: type[T]) -> T:
        """Return the card's settings as the kind's own type."""
        try:
            return msgspec.convert(self.card.settings, shape)
        except msgspec.ValidationError as error:
            raise UserError(f"{self.model.name}: the model's card is damaged: {error}") from error

    def budget(self, configured: float | None) -> float:
        """Return the good records to one false alarm: as configured, or else as trained."""
        return configured or self.card.false_alarm_every or self.model.card.false_alarm_every

    def run(self, features: NDArray[Any], outputs: list[str] | None = None) -> list[NDArray[Any]]:
        """Return the graph's outputs. NaN passes onnxruntime without an error, so check them with `isfinite`."""
        feed = {"features": np.asarray(features, np.float32), **self._select}
        results: list[NDArray[Any]] = self.model.session.run(outputs, feed)
        return results


def open_session(content: bytes, name: str) -> Any:
    """Load an ONNX file into onnxruntime, on one thread."""
    import onnxruntime  # slow to import, and most commands need no model

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # fatal only: its errors reach the user through UserError
    # Spinning worker threads would cost a third of a core.
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False  # it would keep the memory of the largest batch for good
    # Weights in other files would escape the checksum, and nothing can be found below this.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", "/dev/null")
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # onnxruntime's errors share no base class
        raise UserError(f"{name}: the model is damaged or is not one whole ONNX file: {error}") from error
