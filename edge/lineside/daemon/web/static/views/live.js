// The operator's view: each station's lamp and why, its part, and its latest curves and charts.
// With `station` in the address it shows that one alone, for a screen that stands there.

import { get } from "../lib/api.js";
import { element, update } from "../lib/dom.js";
import { follower } from "../lib/follower.js";
import { go } from "../lib/router.js";
import * as actions from "../pieces/actions.js";
import { actionButton } from "../pieces/person.js";
import { badge, link, positions, reason, said } from "../pieces/words.js";
import { createChart } from "../plots/chart.js";
import { curveDrawing, curveLegend } from "../plots/curve.js";
import { createPlot } from "../plots/plot.js";

const PANELS_EVERY_MS = 600;
const FATE_BUTTONS = { released: "Release", scrapped: "Scrap", undecided: "Take the decision back" };

export function liveView(query) {
  const troubles = element("ul.reasons.card", { hidden: true });
  const grid = element("div.stations");
  const cards = new Map();

  function onContact(contact) {
    const { line, lastLine } = contact;
    if (!lastLine) return;
    const own = lastLine.stations.filter((station) => station.name === query.station);
    const stations = own.length > 0 ? own : lastLine.stations;
    const names = stations.map((station) => station.name);
    for (const name of names) if (!cards.has(name)) cards.set(name, stationCard(name));
    update(grid, names, () => names.map((name) => cards.get(name).element));
    grid.classList.toggle("several", names.length > 1);
    for (const station of stations) cards.get(station.name).show(line ? station : outOfContact(station), contact);
    troubles.hidden = !line?.troubles.length;
    update(troubles, line?.troubles, () => line?.troubles.map(reason));
  }

  return { element: element("div.live", {}, troubles, grid), onContact };
}

/** Return a station of which nothing is known but its name. */
function outOfContact({ name, title }) {
  return {
    name,
    title,
    state: "lost",
    state_words: "No contact",
    lamp: { yellow: "off" },
    hindrances: [],
    reasons: [],
    devices: [],
    isLost: true,
  };
}

function stationCard(name) {
  const head = element("div.lamp");
  const hindrances = element("ul.reasons.hindrances");
  const reasons = element("ul.reasons");
  const part = element("div.part");
  const foot = element("div.station-foot");
  const panels = stationPanels(name);
  const state = element("div.station-state", {}, hindrances, part, reasons);
  const card = element("section.station", { "aria-label": name }, head, state, panels.element, foot);

  function show(station, contact) {
    const { title, state_words: words, lamp, bypass, challenge, to_acknowledge: count } = station;
    head.dataset.state = station.state;
    head.classList.toggle("bypassed", Boolean(bypass));
    update(head, [title, words, lamp, count, Boolean(bypass)], () => lampContent(station));
    update(hindrances, [title, station.hindrances, challenge, station.challenge_result, bypass], () => notes(station));
    update(reasons, station.reasons, () => station.reasons.map(reason));
    update(part, [station.part, station.knows_parts], () => partContent(station));
    const { devices, can_bypass: canBypass, challenge_words: due } = station;
    update(foot, [title, devices, canBypass, due, Boolean(bypass), Boolean(challenge)], () => footContent(station));
    panels.onContact(contact);
  }

  return { element: card, show };
}

/** Show what keeps the station from its usual work. A challenge and a bypass each have the button that ends them. */
function notes(station) {
  const { challenge, challenge_result: result, bypass } = station;
  const withButton = (note, action, words, open) =>
    element("li.with-button", {}, element("ul", {}, reason(note)), stationButton(station, action, words, open));
  // The bypass's effect is in the frame, where it is always in view. This says who began it, and why.
  const bypassNote = bypass && { subject: bypass.subject, said: { words: bypass.detail, tone: "bypass" } };
  return [
    station.hindrances.map(reason),
    result && reason(result),
    challenge && withButton(challenge, "challenge-cancelled", "Call off challenge", actions.cancelChallenge),
    bypass && withButton(bypassNote, "bypass-ended", "End bypass", actions.endBypass),
  ];
}

/** Make a button for a command to a station. What comes of it shows at the top of the card, so it scrolls there. */
function stationButton(station, action, words, open) {
  const made = actionButton([action], words, () => open(station), "small");
  made.addEventListener("click", () => made.closest(".station").scrollIntoView());
  return made;
}

function lampContent(station) {
  const { lamp, to_acknowledge: count } = station;
  const light = (name, isLit) => element(`i.${name}.${isLit ? "lit" : ""}`);
  const yellow = lamp.yellow === "flashing" ? "yellow.flashing" : "yellow";
  const lights = [light("red", lamp.red), light(yellow, lamp.yellow !== "off"), light("green", lamp.green)];
  const words = station.bypass ? `${station.state_words}, bypassed` : station.state_words;
  const acknowledge = () => actions.acknowledgeStation(station.name);
  return [
    element("div.tower", { "aria-hidden": true }, lights),
    element("div.lamp-words", {}, element("h2", {}, station.title), element("strong", {}, words)),
    count > 0 && actionButton(["ack"], count > 1 ? `Acknowledge ${count}` : "Acknowledge", acknowledge, "main.large"),
  ];
}

function partContent({ part, knows_parts: knowsParts }) {
  if (!part) return knowsParts && element("p.quiet", {}, "No part is at the station.");
  const decide = (fate) => actionButton([fate], FATE_BUTTONS[fate], () => actions.decidePart(part, fate), "small");
  return [
    element("p.row-title", {}, link(part.link), element("span.quiet", {}, part.about)),
    said(part.next_step, "p.next-step"),
    positions(part.groups),
    element("div.part-foot", {}, part.plc && said(part.plc), element("div.buttons", {}, part.fates.map(decide))),
  ];
}

function footContent(station) {
  if (station.isLost) return [];
  const device = ({ title, up }) => element(`li.device.${up ? "up" : "down"}`, {}, up ? title : `${title}: down`);
  return [
    element("ul.devices", { "aria-label": "Devices" }, station.devices.map(device)),
    station.challenge_words && element("p.quiet", {}, station.challenge_words),
    element(
      "div.buttons",
      {},
      !station.challenge && stationButton(station, "challenge", "Challenge", actions.startChallenge),
      !station.bypass && station.can_bypass && stationButton(station, "bypass", "Bypass", actions.bypass),
    ),
  ];
}

/** The station's curves and charts. They are fetched only while they are on the screen, or about to be. */
function stationPanels(station) {
  const grid = element("div.panels");
  const figures = new Map();
  const figure = (key, make) => figures.get(key) ?? figures.set(key, make()).get(key);

  const current = follower(async () => {
    const { panels, stored_seq: storedSeq } = await get("live", { station });
    const shown = [
      ...panels.curves.map((panel) => [figure(`curve ${panel.key}`, curvePanel), panel]),
      ...panels.charts.map((chart) => [figure(`chart ${chart.key}`, () => chartPanel(station)), chart]),
    ];
    const keys = shown.map(([, panel]) => panel.key);
    update(grid, keys, () => shown.map(([one]) => one.element));
    for (const [one, panel] of shown) one.show(panel);
    return storedSeq;
  }, PANELS_EVERY_MS);

  function onContact(contact) {
    const { top, bottom } = grid.getBoundingClientRect();
    if (top < 2 * innerHeight && bottom > -innerHeight) current.onContact(contact);
  }
  return { element: element("div", {}, current.problem, grid), onContact };
}

function curvePanel() {
  const title = element("h3");
  const caption = element("figcaption");
  const plot = createPlot();

  function show({ title: name, why, row, plot: curve, note }) {
    update(title, [name, why], () => [name, element("small", {}, why)]);
    update(caption, [row, note], () => {
      plot.element.hidden = !curve;
      if (curve) plot.show(curveDrawing(curve));
      return [
        element("p.row-title", {}, badge(row.badge), link(row.link), row.also && link(row.also)),
        element("p.quiet", {}, [row.where, row.values, note].filter(Boolean).join(" · ")),
        row.said.map((one) => said(one, "p.small-print")),
        curve && curveLegend(curve),
      ];
    });
  }
  return { element: element("figure.curve", {}, element("div.figure-head", {}, title), plot.element, caption), show };
}

function chartPanel(station) {
  const figure = createChart((seq) => go("record", { seq }));

  function show(chart) {
    figure.show(chart);
    const relearn = () => actions.relearn(station, chart.relearn);
    update(figure.buttons, [chart.relearn, chart.link], () => [
      chart.link && link(chart.link, "button.small"),
      chart.relearn && actionButton(["relearn"], "Relearn", relearn, "small"),
    ]);
  }
  return { element: figure.element, show };
}
