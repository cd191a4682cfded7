// Hundreds of curves over one another, with one picked out and any number marked.

import { button, element } from "../lib/dom.js";
import { colour, createPlot, legend, rangeOf } from "./plot.js";

const RAMP_SHARE = 0.15; // of the longest curve's angle up to its peak
const COLOURS = { ok: "accent", unjudged: "quiet", warn: "warn", nok: "nok" }; // in the order of drawing
const ZOOMS = { whole: "Whole curve", rundown: "Rundown", ramp: "Ramp" };

/**
 * Make an overlay of the daemon's `Overlay`. With `onPick`, a curve can be touched, which gives its record's number.
 * Return its `element`, `step` to pick the next curve or the one before, `pick` for a curve by its number, and `mark`,
 * which takes a set of numbers.
 */
export function createOverlay(overlay, { onPick = null, kind = "" } = {}) {
  const { curves } = overlay;
  const plot = createPlot(kind);
  const state = { zoom: "whole", picked: null, marked: new Set() };

  function change(changes) {
    Object.assign(state, changes);
    for (const [zoom, one] of zoomButtons) one.setAttribute("aria-pressed", zoom === state.zoom);
    plot.show(overlayDrawing(overlay, state, onPick && pick));
  }

  function pick(curve) {
    change({ picked: curve });
    onPick(curve.seq);
  }

  function step(steps) {
    const place = state.picked ? curves.indexOf(state.picked) + steps : 0;
    pick(curves.at(place % curves.length));
  }

  const zoomButton = ([zoom, words]) => [zoom, button(words, () => change({ zoom }), "small")];
  const zoomButtons = new Map(Object.entries(ZOOMS).map(zoomButton));
  const entries = overlay.legend.map(({ words, tone }) => ({ words, style: `curve-${tone}` }));
  const head = element("div.figure-head", {}, legend(entries), element("div.segments", {}, [...zoomButtons.values()]));
  change({});
  return {
    element: element("figure.overlay", {}, head, plot.element),
    step,
    pick: (seq) => pick(curves.find((curve) => curve.seq === seq)),
    mark: (marked) => change({ marked }),
  };
}

function overlayDrawing({ curves, x_name: xName, y_name: yName }, { zoom, picked, marked }, onPick) {
  const rampDeg = RAMP_SHARE * Math.max(...curves.map((curve) => Math.abs(curve.peak_deg - curve.line.angle_deg[0])));
  const shapes = curves.map((curve) => shapeOf(curve, zoom, rampDeg));
  const rangeOfAll = (key, margin) =>
    rangeOf(
      shapes.map((shape) => shape[key]),
      margin,
    );
  return {
    xName: zoom === "ramp" ? "Angle from the peak (deg)" : xName,
    yName,
    xRange: rangeOfAll("xsInView", 0.01),
    yRange: rangeOfAll("ysInView", 0.05),
    pick: onPick && ((x, y, scale) => onPick(nearest(shapes, x, y, scale).curve)),
    draw(pen) {
      const drawAll = (isWanted, style) => {
        for (const { curve, xs, ys } of shapes) if (isWanted(curve)) pen.line(xs, ys, style);
      };
      for (const [tone, name] of Object.entries(COLOURS)) {
        const opacity = opacityAmong(curves.filter((curve) => curve.tone === tone).length);
        drawAll((curve) => curve.tone === tone, { colour: colour(name), width: 1.2, opacity });
      }
      drawAll((curve) => marked.has(curve.seq), { colour: colour("bypass"), width: 2 });
      drawAll((curve) => curve === picked, { colour: colour("page"), width: 6 });
      drawAll((curve) => curve === picked, { colour: colour("text"), width: 2.5 });
    },
  };
}

/** The more curves have one colour, the fainter each is, so that their usual course and the rare ones stand out. */
function opacityAmong(count) {
  return Math.min(0.9, 3 / Math.sqrt(count));
}

/** Return a curve's points as this zoom draws them, and those that it must have in view. */
function shapeOf(curve, zoom, rampDeg) {
  const { angle_deg: angles, torque_nm: ys } = curve.line;
  const xs = zoom === "ramp" ? angles.map((angle) => angle - curve.peak_deg) : angles;
  const isOnRamp = (place) => Math.abs(angles[place] - curve.peak_deg) <= rampDeg;
  const isInView = (_, place) => zoom === "whole" || isOnRamp(place) === (zoom === "ramp");
  return { curve, xs, ys, xsInView: xs.filter(isInView), ysInView: ys.filter(isInView) };
}

/** Return the shape that passes nearest to a place, as the eye measures it. */
function nearest(shapes, x, y, scale) {
  const distances = shapes.map(({ xs, ys }) => {
    const points = xs.map((own, place) => [(own - x) * scale.x, (ys[place] - y) * scale.y]);
    return Math.min(...points.map((point, place) => distanceFromOrigin(point, points[place + 1] ?? point)));
  });
  return shapes[distances.indexOf(Math.min(...distances))];
}

/** Return how near the straight line between two points comes to (0, 0). */
function distanceFromOrigin([x0, y0], [x1, y1]) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const along = Math.max(0, Math.min(1, -(x0 * dx + y0 * dy) / (dx * dx + dy * dy || 1)));
  return Math.hypot(x0 + along * dx, y0 + along * dy);
}
