// A chart of values or scores, part by part.

import { element, update } from "../lib/dom.js";
import { colour, createPlot, legend } from "./plot.js";

const LEAST_POINTS = 25; // that the axis has room for, so that the first few do not fill the plot
const CROWDED = 200; // from so many points on, the good ones are drawn smaller

const LINES = {
  drawing: { colour: "nok", width: 2 },
  warning: { colour: "warn", width: 1.5, dash: [2, 4] },
  control: { colour: "quiet", width: 1.5, dash: [6, 6] },
  centre: { colour: "quiet", width: 1, opacity: 0.6 },
};
const MARKS = {
  ok: { colour: "accent", radius: 2.5 },
  warn: { colour: "warn", radius: 3.5 },
  nok: { colour: "nok", radius: 4.5 },
  other: { colour: "nok", radius: 4, width: 1.5, isHollow: true },
};

const inColour = (style) => ({ ...style, colour: colour(style.colour) });

/** Make a figure for the daemon's `PageChart`. `onPick` gets the number of the record whose point is touched. */
export function createChart(onPick) {
  const title = element("h3");
  const buttons = element("div.buttons");
  const caption = element("figcaption");
  const plot = createPlot();
  let pickedSeq = null;

  function show(chart) {
    update(title, [chart.title, chart.about], () => [chart.title, chart.about && element("small", {}, chart.about)]);
    const { latest, indices, legend: entries, notes } = chart;
    update(caption, [latest, indices, entries, notes], () => captionOf(chart));
    const pick = (seq) => {
      pickedSeq = seq;
      show(chart);
      onPick(seq);
    };
    plot.show(chartDrawing(chart, pickedSeq, pick));
  }

  const head = element("div.figure-head", {}, title, buttons);
  return { element: element("figure.chart", {}, head, plot.element, caption), buttons, show };
}

function captionOf({ latest, indices, legend: entries, notes }) {
  const figure = ({ words, tone }) => element("b.said", { "data-tone": tone }, words);
  return [
    element("p.figures", {}, latest && figure(latest), indices.map(figure)),
    legend(entries),
    notes.length > 0 && element("p.quiet", {}, notes.join(" ")),
  ];
}

function chartDrawing(chart, pickedSeq, onPick) {
  const { values, marks, seqs, times } = chart;
  const places = values.map((_, place) => place);
  const xRange = [-1, Math.max(values.length, LEAST_POINTS)];
  return {
    xName: "Time of each record",
    yName: chart.y_name,
    xRange,
    yRange: chart.y_range,
    xTick: (place) => times[place] ?? "",
    pick(x, y, scale) {
      const distances = places.map((place) => Math.hypot((place - x) * scale.x, (values[place] - y) * scale.y));
      if (values.length > 0) onPick(seqs[distances.indexOf(Math.min(...distances))]);
    },
    draw(pen) {
      if (chart.drift_from !== null) {
        pen.stretch(chart.drift_from, values.length - 1, { colour: colour("warn"), opacity: 0.14 });
      }
      for (const { value, style } of chart.lines) pen.line(xRange, [value, value], inColour(LINES[style]));
      for (const place of chart.relearns_at) {
        pen.line([place - 0.5, place - 0.5], chart.y_range, { colour: colour("challenge"), dash: [4, 4] });
      }
      pen.line(places, values, { colour: colour("accent"), width: 1, opacity: 0.55 });
      for (const [mark, style] of Object.entries(MARKS)) {
        const own = inColour(mark === "ok" && values.length >= CROWDED ? { ...style, radius: 1.6 } : style);
        for (const place of places.filter((one) => marks[one] === mark)) pen.dot(place, values[place], own);
      }
      const picked = seqs.indexOf(pickedSeq);
      if (picked >= 0) pen.dot(picked, values[picked], { colour: colour("text"), radius: 8, isHollow: true });
    },
  };
}
