"""Reads a table with one row a sample, curve by curve."""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from msgspec import Struct

from lineside.core.errors import UserError
from lineside.core.records import MAX_SAMPLES, Curve, Floats, join_steps
from lineside.files.batch import Batch
from lineside.files.curve_columns import ANGLE, NAMING_A_CURVE, TIME, TORQUE, find_axis, further_columns, unit_factor
from lineside.files.numbers import to_number
from lineside.files.readings import position_column
from lineside.files.rows import Block
from lineside.files.sheet import TableReader
from lineside.files.time_order import Order, backwards, order_of

_BATCH_CURVES = 64
_ROUNDED_ID = re.compile(r"\d([.,]\d{1,14})?E\+\d\d")
_TIME_ROW = 2  # among the samples, below the angle and the torque


class _OpenCurve(Struct):
    """The rows of one curve so far."""

    id: str
    line: int
    names: dict[str, set[str]]  # what its rows give as program, part and position
    fault: str = ""
    count: int = 0
    rows_with_id: int = 0
    samples: list[Floats] = []  # each of shape (axes, rows)
    steps: list[str] = []
    stamps: list[str] = []  # the dates and times of its first and its last rows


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
        self._naming = [
            name for name in ("program", "part", position_column(sheet)) if name and name in sheet.positions
        ]
        self._stamp_columns = [name for name in sheet.time_columns if name != self._axes.get(TIME)]
        self._first_lines: dict[str, int] = {}  # by id
        self._file_id = sheet.path.name.removesuffix(".gz").rsplit(".", 1)[0]  # for a file's only curve

    def _require_axis(self, axis: str) -> str:
        sheet = self._sheet
        return find_axis(sheet, axis) or sheet.optional(axis.partition("_")[0]) or sheet.require(axis)

    def batches(self) -> Iterator[Batch]:
        """Yield the curves, oldest first."""
        batches = self._as_they_stand()
        if self._has_ids and self._stamp_columns and self._sheet.is_newest_first():
            batches = backwards((curves[::-1] for curves in batches), list[Curve])
        return (Batch([*curves]) for curves in batches)

    def _as_they_stand(self) -> Iterator[list[Curve]]:
        sheet = self._sheet
        current: _OpenCurve | None = None
        batch: list[Curve] = []
        for block in sheet.blocks():
            samples = self._samples(block)
            if not self._has_ids:
                self._refuse_several_curves(block, samples[0])
            start = 0
            for cell, run in groupby(sheet.cells(block, "id") if self._has_ids else [""] * len(block.lines)):
                rows = slice(start, start + len(list(run)))
                curve_id = sheet.tidy("id", [cell])[0] if self._has_ids else self._file_id
                if current is not None and curve_id != current.id and _is_untrusted(block, samples, rows):
                    curve_id = ""  # it may be cut off or shifted
                if current is None or curve_id not in ("", current.id):
                    if current is not None:
                        batch.append(self._finish(current))
                    current = self._begin(curve_id, block.lines[start])
                elif not curve_id and current.rows_with_id > 1:  # merged cells name a curve on its first row only
                    current.fault = current.fault or block.damaged.get(start, f"line {block.lines[start]} has no id")
                if curve_id:
                    current.rows_with_id += rows.stop - rows.start
                self._extend(current, block, samples, rows)
                start = rows.stop
            if len(batch) >= _BATCH_CURVES:
                yield batch
                batch = []
        if current is not None:
            yield [*batch, self._finish(current)]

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
        """Refuse a table whose angle starts again just where some column, which may be its id, changes."""
        sheet = self._sheet
        if "step" in sheet.positions or np.isnan(angles).all():
            return
        with np.errstate(all="ignore"):
            jumps = np.abs(np.diff(angles)) > (np.nanmax(angles) - np.nanmin(angles)) / 4
        rows = np.flatnonzero(jumps[1:-1])[:20] + 2
        for name in [*self._naming, *further_columns(sheet)] if len(rows) else []:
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

    def _begin(self, curve_id: str, line: int) -> _OpenCurve:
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
        names: dict[str, set[str]] = {name: set() for name in self._naming}
        return _OpenCurve(curve_id, line, names, fault="" if curve_id else f"line {line} has no id")

    def _extend(self, curve: _OpenCurve, block: Block, samples: Floats, rows: slice) -> None:
        sheet = self._sheet
        curve.count += rows.stop - rows.start
        if curve.count > MAX_SAMPLES:
            raise UserError(f"{sheet.path}: curve {curve.id!r} has more than the limit of {MAX_SAMPLES:,} samples")
        curve.samples.append(samples[:, rows])
        if "step" in sheet.positions:
            curve.steps += sheet.cells(block, "step")[rows]
        for name, given in curve.names.items():
            given.update(sheet.tidy(name, list(set(sheet.cells(block, name)[rows]))))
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
            bad[_TIME_ROW] = False  # this curve has no time axis
            if not bad.any():
                return ""
        offset = int(bad.any(axis=0).argmax())
        name = list(self._axes.values())[int(bad[:, offset].argmax())]
        cell = self._sheet.cells(block, name)[rows.start + offset].strip()[:40]
        return f"line {block.lines[rows.start + offset]}: {name} is not a number ({cell!r})"

    def _finish(self, curve: _OpenCurve) -> Curve:
        names = {}
        for name, given in curve.names.items():
            given.discard("")
            if len(given) <= 1:
                names[name] = min(given, default="")
            elif name != "position":  # one that changes from sample to sample is the bolt's depth
                names[name] = min(given)
                curve.fault = curve.fault or f"the rows from line {curve.line} on name more than one {name}"
        samples = self._in_time_order(curve, np.concatenate(curve.samples, axis=1))
        return Curve(
            id=curve.id,
            program=names.get("program", ""),
            part=names.get("part", ""),
            position=names.get("position", ""),
            fault=curve.fault,
            angle_deg=samples[0],
            torque_nm=samples[1],
            time_s=samples[_TIME_ROW] if len(samples) > _TIME_ROW else np.empty(0),
        )

    def _in_time_order(self, curve: _OpenCurve, samples: Floats) -> Floats:
        """Return the samples oldest first, without a time axis if the curve has none."""
        if len(samples) <= _TIME_ROW or np.isnan(samples[_TIME_ROW]).all():
            is_newest_first = len(set(curve.stamps)) > 1 and order_of(curve.stamps) is Order.NEWEST_FIRST
            return samples[:_TIME_ROW, ::-1].copy() if is_newest_first else samples[:_TIME_ROW]
        time_s, steps = samples[_TIME_ROW], curve.steps
        back, on = np.flatnonzero(time_s[1:] < time_s[:-1]) + 1, np.flatnonzero(time_s[1:] > time_s[:-1]) + 1
        if len(back) > max(len(on), 1) and all(steps and steps[row] != steps[row - 1] for row in on):
            samples, steps, back = samples[:, ::-1].copy(), steps[::-1], len(time_s) - on[::-1]
        if all(steps and steps[row] != steps[row - 1] for row in back):
            join_steps(samples[_TIME_ROW], back.tolist())
        else:
            curve.fault = curve.fault or f"its time runs backwards at sample {back[0] + 1}, from line {curve.line}"
        return samples


def _is_untrusted(block: Block, samples: Floats, rows: slice) -> bool:
    """Whether all of these rows have lost or gained a cell, so that their first one need not be an id."""
    return all(
        row in block.damaged or (row in block.short and np.isnan(samples[:, row]).any())
        for row in range(rows.start, rows.stop)
    )
