// The dialogs by which people change something.

import { get } from "../lib/api.js";
import { choiceField, textField } from "../lib/dialog.js";
import { element } from "../lib/dom.js";
import { notify } from "../lib/notices.js";
import { createOverlay } from "../plots/overlay.js";
import { commandDialog, suggestions } from "./commands.js";
import { ensureAllowed, mayDo } from "./person.js";
import { link, reason, said } from "./words.js";

const MAX_BYPASS_MINUTES = 1440;

export const FATES = {
  scrapped: "Scrapped",
  reworked: "Reworked",
  "false alarm": "False alarm",
  released: "Released",
  undecided: "Take the decision back",
};

let isOpening = false;

/** Open one dialog however often its button is touched, once somebody is there who may do one of the `actions`. */
export async function offer(actions, describe) {
  if (isOpening) return;
  isOpening = true;
  try {
    if (await ensureAllowed(actions)) {
      const recent = await suggestions();
      commandDialog({ recent, ...(await describe(recent)) });
    }
  } catch (error) {
    notify(error.message, true);
  }
  isOpening = false;
}

const paragraph = (words) => element("p", {}, words);
const reasonField = (choices) => textField({ title: "Reason", missing: "Give a reason.", choices });
const noteField = (recent) => textField({ title: "Note, if you have one", choices: recent.cause });

const ONLY_SEEN = "This says that you have seen them. It releases and scraps nothing.";

/** List the rows that a command is about, so that nobody decides about something that they were not shown. */
function listed(rows, nameOf = (row) => row.link.words) {
  const item = (row) =>
    element(
      "li.reason",
      { "data-tone": row.badge.tone },
      element("p.subject", {}, `${nameOf(row)} · ${row.where}`),
      row.said.map((one) => paragraph(one.words)),
    );
  return element("ul.reasons", {}, rows.map(item));
}

const partsName = (row) => [row.link, row.also].find((one) => one?.view === "part")?.words ?? row.link.words;

export function acknowledgeStation(station) {
  offer(["ack"], async (recent) => {
    const standing = await get("standing", { station });
    if (standing.total === 0) throw new Error("Nothing is left to acknowledge.");
    const note = noteField(recent);
    const older =
      standing.older && element("li.reason", {}, link(standing.older), standing.causes_of_older.map(paragraph));
    return {
      title: standing.heading,
      // The older ones come first, where nobody can miss that there are more.
      intro: [paragraph(ONLY_SEEN), element("ul.reasons", {}, older, standing.listed.map(reason))],
      fields: [note],
      confirm: standing.total > 1 ? `Acknowledge ${standing.total}` : "Acknowledge",
      request: () => ({ station, command: { kind: "ack", cause: note.value(), ...standing.covers } }),
    };
  });
}

export function acknowledgeRows(rows, onDone) {
  offer(["ack"], (recent) => {
    const note = noteField(recent);
    const alarms = rows.map((row) => row.alarm_number);
    return {
      title: rows.length > 1 ? `Acknowledge ${rows.length} alarms` : "Acknowledge this alarm",
      intro: [paragraph(ONLY_SEEN), listed(rows, partsName)],
      fields: [note],
      confirm: "Acknowledge",
      request: () => ({ command: { kind: "ack", cause: note.value(), alarms } }),
      onDone,
    };
  });
}

/** Label records, with their curves in view. `records` each have a `record_seq`, and may be whole rows. */
export function labelRecords(records, onDone) {
  offer(["label"], async (recent) => {
    const each = [...new Set(records.map((record) => record.record_seq))];
    const curves = await get("overlay", { records: each.join(",") });
    const overlay = curves.curves.length > 0 && createOverlay(curves);
    const named = records.flatMap((record) => record.fault_names ?? []);
    const label = textField({
      title: "Good, or the name of the fault",
      missing: "Say what it was.",
      choices: ["good", ...named, ...(recent.label ?? [])],
    });
    const request = (words) => ({ each, command: { kind: "label", record_seq: each[0], label: words } });
    const mayHaveLabel = records.some((record) => record.label !== "");
    return {
      title: each.length > 1 ? `Label ${each.length} records` : `Label record ${each[0]}`,
      intro: overlay ? overlay.element : listed(records),
      fields: [label],
      request: () => request(label.value()),
      other: mayHaveLabel && { words: "Remove label", request: () => request("") },
      onDone,
    };
  });
}

/** Say what became of the parts of these rows. */
export function decideRows(rows, onDone) {
  const parts = [...new Map(rows.map((row) => [row.visit, row])).values()];
  const fitsAll = (fate) => parts.every((row) => row.fates.includes(fate));
  const fates = Object.keys(FATES).filter((fate) => fitsAll(fate) && (fate !== "released" || parts.length === 1));
  const title =
    parts.length > 1 ? `What became of these ${parts.length} parts?` : `What became of ${partsName(parts[0])}?`;
  const visits = parts.map((row) => row.visit);
  decide({ title, intro: listed(parts, partsName), fates, visits, onDone });
}

/** Release or scrap the part that is at a station, or take that back. */
export function decidePart(part, fate) {
  const titles = { released: "Release", scrapped: "Scrap", undecided: "Take back the decision about" };
  const effects = {
    released: "The PLC then gets OK for it, although it is held for this:",
    scrapped: "It then gets NOK, also if it comes back.",
    undecided: "The station's own verdict then counts again.",
  };
  const heldFor = part.held_for.map((words) => said({ words, tone: "nok" }));
  const intro = [paragraph(effects[fate]), heldFor];
  decide({ title: `${titles[fate]} ${part.link.words}`, intro, fates: [fate], visits: [part.visit] });
}

function decide({ title, intro, fates, visits, onDone }) {
  offer(fates, (recent) => {
    const options = fates.filter(mayDo).map((one) => [one, FATES[one]]);
    const fate = choiceField({ title: "Decision", options, missing: "Choose a decision." });
    const why = reasonField(recent.decision);
    const command = () => ({ kind: "decision", fate: fate.value() ?? fates[0], reason: why.value() });
    return {
      title,
      intro,
      fields: fates.length > 1 ? [fate, why] : [why],
      request: () => ({ each: visits, command: command() }),
      onDone,
    };
  });
}

export function bypass(station) {
  offer(["bypass"], (recent) => {
    const why = reasonField(recent.bypass);
    const minutes = textField({
      title: "Minutes",
      choices: ["15", "60", "480"],
      attributes: { inputmode: "numeric" },
    });
    const isInRange = () => Number(minutes.value()) > 0 && Number(minutes.value()) <= MAX_BYPASS_MINUTES;
    minutes.problem = () => (isInRange() ? "" : `Give the minutes, up to ${MAX_BYPASS_MINUTES}.`);
    const command = () => ({ kind: "bypass", reason: why.value(), duration_s: 60 * Number(minutes.value()) });
    return {
      title: `Bypass ${station.title}`,
      intro: paragraph("Every part may then leave, good or bad. Parts are still judged, and marked as bypassed."),
      fields: [why, minutes],
      request: () => ({ station: station.name, command: command() }),
    };
  });
}

export function endBypass(station) {
  offer(["bypass-ended"], () => ({
    title: `End the bypass of ${station.title}`,
    intro: paragraph("Bad parts are then held again."),
    request: () => ({ station: station.name, command: { kind: "bypass-ended" } }),
  }));
}

export function startChallenge(station) {
  offer(["challenge"], (recent) => {
    const options = [
      ["nok", "A bad part: NOK"],
      ["unjudged", "Work left out: not judged"],
      ["ok", "A good master: OK"],
    ];
    const expected = choiceField({ title: "What should the station say?", options, value: "nok" });
    const master = textField({ title: "The known part's name, if it has one", choices: recent.master });
    const command = () => ({ kind: "challenge", expected: expected.value(), master: master.value() });
    return {
      title: `Challenge ${station.title}`,
      intro: paragraph("The next part tests the station. It is never released, and counts in no figure."),
      fields: [expected, master],
      confirm: "Start",
      request: () => ({ station: station.name, command: command() }),
    };
  });
}

export function cancelChallenge(station) {
  offer(["challenge-cancelled"], () => ({
    title: `Call off the challenge of ${station.title}`,
    intro: paragraph("The next part is then an ordinary one."),
    request: () => ({ station: station.name, command: { kind: "challenge-cancelled" } }),
  }));
}

export function relearn(station, { check, program, words }) {
  offer(["relearn"], (recent) => {
    const why = reasonField(recent.relearn);
    return {
      title: `Relearn ${words}`,
      intro: paragraph("The baseline is learned anew from the next parts. Until then the station is not judging."),
      fields: [why],
      request: () => ({ station, command: { kind: "relearn", check, program, reason: why.value() } }),
    };
  });
}
