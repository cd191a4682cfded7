// The curves to teach one program from: choose a stretch, strike out the bad ones, and train.

import { get } from "../lib/api.js";
import { contact } from "../lib/contact.js";
import { openDialog, textField } from "../lib/dialog.js";
import { button, element, fill } from "../lib/dom.js";
import { follower } from "../lib/follower.js";
import { go, replaceWith } from "../lib/router.js";
import { confirmStep, takeSmallStep, teachButton } from "../pieces/teaching.js";
import { link, menu, said } from "../pieces/words.js";
import { createOverlay } from "../plots/overlay.js";

const BY_PARTS = "parts";
const FIRST_STRETCHES = [{ value: "", words: "The newest" }]; // until the box has named them

export function teachCurvesView(query) {
  const subject = { source: query.source ?? "", program: query.program ?? "" };
  const [heading, menus] = [element("h2"), element("div.menus")];
  const [figure, picked] = [element("div"), element("div.picked.teach-picked")];
  const [tally, bar] = [element("section.card.tally"), element("div.buttons")];
  const study = element("section.card", { hidden: true }, figure, picked);
  let stretch = null; // the box's latest answer
  let overlay = null;
  let shownCurves = [];
  let position = "";
  let pickedSeq = null;

  // Once loaded it keeps to the same records, so that nothing is trained on that the person has not seen.
  const current = follower(async () => {
    const [first, last] = stretch?.records ?? [];
    stretch = await get("teaching-curves", { ...query, first, last });
    fill(heading, stretch.title);
    showMenus();
    showCurves();
    showTally();
  }, Infinity);

  function loadAgain() {
    current.reload();
    current.onContact(contact);
  }

  function showMenus() {
    const byParts = query.from_part || query.to_part;
    const partsWords = byParts ? `${query.from_part ?? "The first"} to ${query.to_part ?? "the last"}` : null;
    const options = [
      ...(partsWords ? [{ value: "chosen", words: partsWords }] : []),
      ...(stretch?.stretches ?? FIRST_STRETCHES),
      { value: BY_PARTS, words: "From part to part…" },
    ];
    const positions = [{ value: "", words: "All" }, ...(stretch?.positions ?? [])];
    fill(
      menus,
      menu("Bolts to teach from", options, byParts ? "chosen" : query.stretch, chooseStretch),
      positions.length > 2 && menu("Show position", positions, position, choosePosition),
    );
  }

  function chooseStretch(name) {
    if (name !== BY_PARTS) return replaceWith("teach-curves", { ...subject, stretch: name });
    showMenus();
    askForParts((parts) => replaceWith("teach-curves", { ...subject, ...parts }));
  }

  function choosePosition(chosen) {
    [position, pickedSeq] = [chosen, null];
    showCurves();
  }

  /** Draw the curves. If they are the same as before, only their colours change, and the zoom stays. */
  function showCurves() {
    const curves = stretch.curves.filter((_, place) => !position || stretch.facts[place].position === position);
    study.hidden = curves.length === 0;
    if (study.hidden) return;
    if (curves.length === shownCurves.length && curves[0].seq === shownCurves[0].seq) {
      for (const [place, curve] of curves.entries()) shownCurves[place].tone = curve.tone;
      overlay.mark(new Set());
    } else {
      shownCurves = curves;
      overlay = createOverlay({ ...stretch, curves }, { kind: "tall", onPick });
      fill(figure, overlay.element);
    }
    showPicked();
  }

  function onPick(seq) {
    pickedSeq = seq;
    showPicked();
  }

  function showPicked() {
    const facts = stretch.facts.find(({ seq }) => seq === pickedSeq);
    const odd = stretch.odd.filter((seq) => shownCurves.some((curve) => curve.seq === seq));
    const nextOdd = () => overlay.pick(odd[(odd.indexOf(pickedSeq) + 1) % odd.length]);
    fill(
      picked,
      element(
        "div.buttons",
        {},
        odd.length > 0 && button(`Next odd curve (${odd.length})`, nextOdd, "small"),
        button("Newer", () => overlay.step(-1), "small"),
        button("Older", () => overlay.step(1), "small"),
        facts && strikeButton(facts), // last, so that it never appears under the finger that picked the curve
      ),
      facts ? pickedFacts(facts) : element("p.quiet", {}, "Touch a curve to pick it out. Strike out any that is bad."),
    );
  }

  function strikeButton({ seq, is_struck_out: isStruckOut }) {
    const words = isStruckOut ? "Put back" : "Strike out";
    const dialog = {
      title: `${words}: record ${seq}`,
      says: ["A curve that is struck out is not learned from."],
      confirm: words,
      step: () => ({ step: isStruckOut ? "put-back" : "strike", ...subject, records: [seq, seq] }),
      onDone: loadAgain,
    };
    return teachButton(words, () => takeSmallStep(dialog), "small.main.strike");
  }

  function showTally() {
    const train = teachButton(`Train on ${stretch.good} good curves`, askToTrain, "main");
    const accept = teachButton(`Call ${stretch.alarms} red curves good…`, askToAccept);
    const back = link({ words: "Back", view: "teach", query: subject }, "button");
    fill(bar, stretch.can_train && train, stretch.alarms > 0 && accept, back);
    const facts = stretch.records ? stretch.tally.map((line) => said(line)) : "This stretch has no bolts.";
    fill(tally, element("div", {}, facts, stretch.records && element("p.quiet", {}, stretch.extent)), bar);
  }

  function askToAccept() {
    const reason = textField({ title: "Why are they good?", missing: "Give a reason." });
    confirmStep({
      title: `Call ${stretch.alarms} red curves good`,
      says: [
        "A model that is trained on them will pass bolts like them. Do this only if you know that these joints are good, and strike out any bad ones first.",
        "It holds for all positions, and is stored under your name. It releases no part, and leaves out the bolts of scrapped parts.",
      ],
      fields: [reason],
      confirm: "They are good",
      step: () => ({ step: "accept", ...subject, records: stretch.records, reason: reason.value() }),
      onDone: loadAgain,
    });
  }

  function askToTrain() {
    const odd = stretch.facts.filter(({ seq, has_open_alarm: isLeftOut }) => stretch.odd.includes(seq) && !isLeftOut);
    confirmStep({
      title: `Train on ${stretch.good} good curves`,
      says: [
        stretch.title,
        odd.length > 0 && `Odd curves that are still among them: ${odd.length}.`,
        "This makes a new model, and tells you whether it is fit to use. The line is judged as before until you activate it.",
      ],
      confirm: "Train",
      step: () => ({ step: "train", ...subject, records: stretch.records }),
      onDone: () => go("teach", subject),
    });
  }

  showMenus();
  fill(tally, element("p.quiet", {}, "Loading…"));
  const top = element("div.teach-top", {}, heading, menus);
  const view = element("div.stack.teach-curves", {}, top, current.problem, study, tally);
  return { element: view, onContact: current.onContact };
}

function pickedFacts({ seq, title, said: words, findings }) {
  return element(
    "div",
    {},
    element("p", {}, link({ words: title, view: "record", query: { seq } }), " ", said(words, "span")),
    findings && element("p.quiet", {}, findings),
  );
}

function askForParts(onChosen) {
  const from = textField({ title: "From this serial number" });
  const to = textField({ title: "Up to and with this one" });
  const dialog = openDialog({
    title: "From part to part",
    body: [element("p", {}, "Leave one empty for no limit at that end."), from.element, to.element],
    confirm: "Show",
    onConfirm() {
      dialog.close();
      onChosen({ from_part: from.value(), to_part: to.value() });
    },
  });
}
