"""Reads a table with one row a sample, curve by curve."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.records import MAX_SAMPLES, Curve, Floats, Outcome, channel_key, join_steps
from lineside.core.units import factor
from lineside.files.batch import Batch
from lineside.files.captions import CaptionFacts
from lineside.files.curve_columns import ANGLE, NAMING_A_CURVE, TIME, TORQUE, find_axis, further_columns, unit_factor
from lineside.files.numbers import to_number
from lineside.files.oldest_first import Dated, oldest_first
from lineside.files.open_curve import ANGLE_ROW, TIME_ROW, TORQUE_ROW, OpenCurve
from lineside.files.readings import position_column
from lineside.files.rows import Block
from lineside.files.sheet import TableReader
from lineside.files.time_order import Order, order_of
from lineside.files.verdict_columns import controllers_verdict, verdict_columns

_BATCH_CURVES = 64
_MAX_REMEMBERED_WARNINGS = 10  # more than are shown
_RUNS_ON = "the angle runs on, so this section is taken as more of the curve above; if it is another, give each an id"
_ROUNDED_ID = re.compile(r"\d([.,]\d{1,14})?E\+\d\d")


class CurveReader:
    def __init__(self, sheet: TableReader) -> None:
        self._sheet = sheet
        for name in (ANGLE, TORQUE, TIME, *NAMING_A_CURVE):
            if name in sheet.unmatched or name in ("id", "program", "part"):
                sheet.optional(name)
        self._axes = {axis: self._require_axis(axis) for axis in (ANGLE, TORQUE)}
        time = find_axis(sheet, TIME)
        if time and (time != "time" or not np.isnan(sheet.numbers(sheet.first, time)).all()):  # or it is a date
            self._axes[TIME] = time
        self._scales = {
            name: unit_factor(sheet, axis, name, sheet.units.get(name, "")) for axis, name in self._axes.items()
        }
        self._has_ids = "id" in sheet.positions and not sheet.is_empty("id")
        self._naming = [name for name in ("part", position_column(sheet)) if name and name in sheet.positions]
        self._stamp_columns = [name for name in sheet.time_columns if name != self._axes.get(TIME)]
        self._verdict_columns = verdict_columns(sheet)
        self._expects_verdicts = "result" in sheet.options.columns
        self._named_curves = 0
        self._warnings: set[str] = set()
        self._facts = CaptionFacts()  # of the section in hand
        self._first_lines: dict[str, int] = {}  # by id
        self._file_id = sheet.path.name.removesuffix(".gz").rsplit(".", 1)[0]  # for a file's only curve

    def _require_axis(self, axis: str) -> str:
        sheet = self._sheet
        return find_axis(sheet, axis) or sheet.optional(axis.partition("_")[0]) or sheet.require(axis)

    def batches(self) -> Iterator[Batch]:
        """Yield the curves, oldest first."""
        batches = self._in_batches(self._by_ids() if self._has_ids else self._by_sections())
        say = self._sheet.say_of_order(self._stamp_columns)
        ordered = oldest_first(batches, lambda curves, rows: [curves[row] for row in rows], list[Curve], say)
        return (Batch([*curves]) for curves in ordered)

    def _in_batches(self, whole: Iterator[OpenCurve]) -> Iterator[Dated[list[Curve]]]:
        curves: list[Curve] = []
        stamps: list[str] = []
        section_starts: list[int] = []
        for curve in whole:
            if curve.begins_section and self._has_ids:
                section_starts.append(len(curves))
            curves.append(self._finish(curve))
            stamps.append(curve.stamps[0] if curve.stamps else curve.facts.time)
            if len(curves) == _BATCH_CURVES:
                yield Dated(curves, stamps, section_starts)
                curves, stamps, section_starts = [], [], []
        if curves:
            yield Dated(curves, stamps, section_starts)

    def _by_ids(self) -> Iterator[OpenCurve]:
        """Yield the rows of each curve in a table that has a column of ids."""
        sheet = self._sheet
        current: OpenCurve | None = None
        for block in sheet.blocks():
            samples = self._samples(block)
            start = 0
            for cell, run in groupby(sheet.cells(block, "id")):
                rows = slice(start, start + len(list(run)))
                curve_id = sheet.tidy("id", [cell])[0]
                if current is not None and curve_id != current.id and _is_untrusted(block, samples, rows):
                    curve_id = ""  # it may be cut off or shifted
                if current is None or curve_id not in ("", current.id):
                    facts = block.sections.get(start)
                    if current is None:
                        self._facts = sheet.facts_above.followed_by(facts or CaptionFacts())
                    else:
                        self._facts = self._without_verdict_of(current, facts or CaptionFacts())
                        current.close(ends_section=facts is not None)
                        yield current
                    current = self._begin(curve_id, block.lines[start], current is None or facts is not None)
                elif not curve_id and current.rows_with_id > 1:  # merged cells name a curve on its first row only
                    current.fault = current.fault or block.damaged.get(start, f"line {block.lines[start]} has no id")
                if curve_id:
                    current.rows_with_id += rows.stop - rows.start
                self._extend(current, block, samples, rows)
                start = rows.stop
        if current is not None:
            self._without_verdict_of(current, sheet.facts_below())
            current.close(ends_section=True)
            yield current

    def _by_sections(self) -> Iterator[OpenCurve]:
        """Yield the rows of each curve in a table without ids, where a section is a curve or carries one on."""
        sheet = self._sheet
        current: OpenCurve | None = None
        for block in sheet.blocks():
            samples = self._samples(block)
            self._refuse_several_curves(block, samples[ANGLE_ROW])
            for start, end in pairwise(sorted({0, *block.sections, len(block.lines)})):
                facts, line = block.sections.get(start), block.lines[start]
                if current is None:
                    self._facts = sheet.facts_above.followed_by(facts or CaptionFacts())
                    yield from self._without_samples(self._facts.earlier, line)
                    current = self._begin(self._file_id, line, begins_section=True)
                elif facts is not None:
                    self._facts = self._without_verdict_of(current, facts)
                    step = sheet.cells(block, "step")[start] if "step" in sheet.positions else facts.step
                    if current.ends_before(facts.id, step, samples[:, start]):
                        yield self._named(current)
                        yield from self._without_samples(facts.earlier, line)
                        current = self._begin(f"line {line}", line, begins_section=True)
                    else:
                        current.caption_results.add(facts.result)
                        if not step and current.drops_to(samples[:, start]):
                            sheet.warn(f"line {line}: {_RUNS_ON}")
                self._extend(current, block, samples, slice(start, end))
        if current is not None:
            yield from self._last_curves(current)

    def _last_curves(self, last: OpenCurve) -> Iterator[OpenCurve]:
        """Yield the last curve that has samples, and those that only the captions below it speak of."""
        below = self._sheet.facts_below()
        self._without_verdict_of(last, below)
        others = [facts for facts in (*below.earlier, below) if facts.id not in ("", last.facts.id)]
        if not others:
            last.caption_results.add(below.result)
        yield self._named(last) if self._named_curves or others else last
        yield from self._without_samples(others, last.line)

    def _without_samples(self, sections: Sequence[CaptionFacts], line: int) -> Iterator[OpenCurve]:
        """Yield an empty curve for each section that has an id but no rows, as an aborted tightening leaves."""
        for facts in sections:
            if facts.id:
                results = {facts.result} if self._sheet.facts_above.result else set()
                curve = OpenCurve(facts.id, line, {"program": {facts.program}}, facts, True, caption_results=results)
                curve.samples = [np.empty((len(self._axes), 0))]
                yield self._named(curve)

    def _without_verdict_of(self, above: OpenCurve, facts: CaptionFacts) -> CaptionFacts:
        """Give a verdict between two sections to the curve above, if the first curve had none above itself."""
        if self._sheet.facts_above.result:
            return facts
        above.caption_results.add((*facts.earlier, facts)[0].result)
        return replace(facts, result="")

    def _named(self, curve: OpenCurve) -> OpenCurve:
        """Name one of a file's several curves as its captions do, or else by the file and its number there."""
        self._named_curves += 1
        is_new = curve.facts.id and curve.facts.id not in self._first_lines
        curve.id = curve.facts.id if is_new else f"{self._file_id}-{self._named_curves}"
        self._first_lines[curve.id] = curve.line
        return curve

    def _samples(self, block: Block) -> Floats:
        """Return the block's angles, torques and perhaps times, in our units."""
        sheet, axes = self._sheet, []
        for axis, name in self._axes.items():
            scale: float | Floats = self._scales[name]
            if column := sheet.unit_columns.get(name):
                units = sheet.texts(block, column)
                factors = {unit: unit_factor(sheet, axis, name, unit) for unit in set(units) if unit}
                usual = next(iter(factors.values())) if len(factors) == 1 else np.nan  # for rows that name none
                scale = np.array([factors.get(unit, usual) for unit in units])
            with np.errstate(over="ignore"):
                axes.append(sheet.numbers(block, name) * scale)
        return np.array(axes)

    def _refuse_several_curves(self, block: Block, angles: Floats) -> None:
        """Refuse a table whose angle starts again just where some column, which may be its id, changes.

        Where no column changes, there is only a warning, as some controllers count each step's angle from 0.
        """
        sheet = self._sheet
        if "step" in sheet.positions or np.isnan(angles).all():
            return
        with np.errstate(all="ignore"):
            jumps = np.abs(np.diff(angles)) > (np.nanmax(angles) - np.nanmin(angles)) / 4
        jumps[[row - 1 for row in block.sections if row]] = False
        rows = np.flatnonzero(jumps[1:-1])[:20] + 2
        for name in [*filter(sheet.find, ["program"]), *self._naming, *further_columns(sheet)] if len(rows) else []:
            cells = sheet.cells(block, name)
            for row in rows.tolist():
                changes = cells[row - 2] == cells[row - 1] != cells[row] == cells[row + 1]
                # A number that falls, such as the speed, counts no curves.
                if changes and not to_number(cells[row], ".") < to_number(cells[row - 1], ".") - 1:
                    raise UserError(
                        f"{sheet.path}, line {block.lines[row]}: the angle starts again where {name!r} changes. "
                        "Say what tells the curves apart with --column id=NAME, or the steps of one curve with "
                        "--column step=NAME"
                    )
        for row in rows.tolist():
            sheet.warn(
                f"line {block.lines[row]}: the angle jumps, which is taken as a step of the same curve; "
                "if another curve begins there, put an empty line above it"
            )

    def _begin(self, curve_id: str, line: int, begins_section: bool) -> OpenCurve:
        if _ROUNDED_ID.fullmatch(curve_id):
            raise UserError(
                f"{self._sheet.path}, line {line}: a spreadsheet has rounded the id to {curve_id}, so curves may have "
                "run together; save the column as text"
            )
        if (first := self._first_lines.setdefault(curve_id, line)) != line:
            raise UserError(
                f"{self._sheet.path}, line {line}: the rows of curve {curve_id!r}, which began on line {first}, are "
                "not together; sort the file by id, or give each curve an id of its own"
            )
        names: dict[str, set[str]] = {name: set() for name in ("program", *self._naming)}
        facts = self._facts
        fault = "" if curve_id else f"line {line} has no id"
        return OpenCurve(curve_id, line, names, facts, begins_section, fault, caption_results={facts.result})

    def _extend(self, curve: OpenCurve, block: Block, samples: Floats, rows: slice) -> None:
        sheet = self._sheet
        curve.count += rows.stop - rows.start
        if curve.count > MAX_SAMPLES:
            raise UserError(f"{sheet.path}: curve {curve.id!r} has more than the limit of {MAX_SAMPLES:,} samples")
        curve.add_samples(samples[:, rows])
        if "step" in sheet.positions:
            curve.steps += sheet.cells(block, "step")[rows]
        elif self._facts.step:
            curve.steps += [self._facts.step] * (rows.stop - rows.start)
        for name, given in curve.names.items():
            cells = sheet.cells(block, name) if name in sheet.positions else block.programs
            given.update(sheet.tidy(name, list(set(cells[rows]))))
        for name in self._verdict_columns:
            curve.results.update(sheet.cells(block, name)[rows])
        if self._stamp_columns:
            ends = (rows.start, rows.stop - 1)
            first, last = (" ".join(sheet.cells(block, name)[row] for name in self._stamp_columns) for row in ends)
            curve.stamps = [curve.stamps[0] if curve.stamps else first, last]
        curve.fault = curve.fault or self._fault_in(block, samples, rows)

    def _fault_in(self, block: Block, samples: Floats, rows: slice) -> str:
        if damaged := [row for row in block.damaged if rows.start <= row < rows.stop]:
            return block.damaged[damaged[0]]
        bad = np.isnan(samples[:, rows])
        if not bad.any():
            return ""
        if TIME in self._axes and not "".join(self._sheet.cells(block, self._axes[TIME])[rows]).strip():
            bad[TIME_ROW] = False  # this curve has no time axis
            if not bad.any():
                return ""
        offset = int(bad.any(axis=0).argmax())
        name = list(self._axes.values())[int(bad[:, offset].argmax())]
        cell = self._sheet.cells(block, name)[rows.start + offset].strip()[:40]
        return f"line {block.lines[rows.start + offset]}: {name} is not a number ({cell!r})"

    def _finish(self, curve: OpenCurve) -> Curve:
        names = {}
        for name, given in curve.names.items():
            given.discard("")
            if len(given) <= 1:
                names[name] = min(given, default="")
            elif name != "position":  # one that changes from sample to sample is the bolt's depth
                names[name] = min(given)
                curve.fault = curve.fault or f"the rows from line {curve.line} on name more than one {name}"
        samples = self._in_time_order(curve, np.concatenate(curve.samples, axis=1))
        samples[TORQUE_ROW] *= self._factor_from_captions(curve)
        controller, fault = self._verdict(curve)
        return Curve(
            id=curve.id,
            program=names.get("program", ""),
            part=names.get("part", "" if self._has_ids else curve.facts.part),
            position=names.get("position", ""),
            fault=curve.fault or fault,
            controller=controller,
            angle_deg=samples[ANGLE_ROW],
            torque_nm=samples[TORQUE_ROW],
            time_s=samples[TIME_ROW] if len(samples) > TIME_ROW else np.empty(0),
        )

    def _factor_from_captions(self, curve: OpenCurve) -> float:
        """Return what turns the torque into Nm, where only a caption such as "Torque unit: Ncm" gives its unit."""
        sheet, name = self._sheet, self._axes[TORQUE]
        has_own_unit = name in sheet.units or name in sheet.unit_columns or self._scales[name] != 1
        if has_own_unit or channel_key(sheet.headings[name]) == TORQUE:
            return 1.0
        return factor(TORQUE, curve.facts.torque_unit or sheet.facts_above.torque_unit) or 1.0

    def _verdict(self, curve: OpenCurve) -> tuple[Outcome | None, str]:
        """Return the controller's verdict, and a fault if the file gives verdicts but this one is none that we know."""
        controller, other_word = controllers_verdict(curve.results | curve.caption_results)
        self._expects_verdicts = self._expects_verdicts or controller is not None
        if not other_word:
            return controller, ""
        unknown = f"the controller's result is {other_word[:40]!r}, neither OK nor NOK"
        if self._expects_verdicts:
            return None, unknown
        self._warn_once(f"{unknown}, so a curve that it rejected is taken as any other")
        return None, ""

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings and len(self._warnings) < _MAX_REMEMBERED_WARNINGS:
            self._warnings.add(message)
            self._sheet.warn(message)

    def _in_time_order(self, curve: OpenCurve, samples: Floats) -> Floats:
        """Return the samples oldest first, without a time axis if the curve has none."""
        if len(samples) <= TIME_ROW or np.isnan(samples[TIME_ROW]).all():
            is_newest_first = len(set(curve.stamps)) > 1 and order_of(curve.stamps) is Order.NEWEST_FIRST
            return samples[:TIME_ROW, ::-1].copy() if is_newest_first else samples[:TIME_ROW]
        time_s = samples[TIME_ROW]
        steps = curve.steps if len(curve.steps) == len(time_s) else []
        back, on = np.flatnonzero(time_s[1:] < time_s[:-1]) + 1, np.flatnonzero(time_s[1:] > time_s[:-1]) + 1
        if len(back) > max(len(on), 1) and all(steps and steps[row] != steps[row - 1] for row in on):
            if not self._stamp_columns and len(self._first_lines) > 1:
                self._warn_once("the samples run newest first; the curves have no dates, and are taken as they stand")
            samples, steps, back = samples[:, ::-1].copy(), steps[::-1], len(time_s) - on[::-1]
        if all(steps and steps[row] != steps[row - 1] for row in back):
            join_steps(samples[TIME_ROW], back.tolist())
        else:
            curve.fault = curve.fault or f"its time runs backwards at sample {back[0] + 1}, from line {curve.line}"
        return samples


def _is_untrusted(block: Block, samples: Floats, rows: slice) -> bool:
    """Whether all of these rows have lost or gained a cell, so that their first one need not be an id."""
    return all(
        row in block.damaged or (row in block.short and np.isnan(samples[:, row]).any())
        for row in range(rows.start, rows.stop)
    )
