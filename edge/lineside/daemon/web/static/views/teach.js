// Teaching: where each program stands, and what can be done with its models.

import { get } from "../lib/api.js";
import { element, update } from "../lib/dom.js";
import { follower } from "../lib/follower.js";
import { printable } from "../pieces/document.js";
import { confirmStep, teachButton } from "../pieces/teaching.js";
import { badge, link, said } from "../pieces/words.js";

const EVERY_MS = 5000;
const WHILE_TRAINING_MS = 1000;
const INTRO =
  "The box learns what a good curve looks like, one program at a time. What it accepts changes only when a person " +
  "activates a model or rolls one back.";

/** With `source` and `program` in the address, it shows that program alone. */
export function teachView(query) {
  const notes = element("div.stack");
  const grid = element("div.columns");
  const cards = new Map(); // by source and program
  let askAgainAtMs = Infinity; // the end of a training leaves no mark in the journal, so the page must ask

  const current = follower(async () => {
    const answer = await get("teaching", query);
    const keys = answer.programs.map(({ source, program }) => JSON.stringify([source, program]));
    for (const [place, program] of answer.programs.entries()) {
      if (!cards.has(keys[place])) cards.set(keys[place], programCard());
      cards.get(keys[place]).show(program);
    }
    update(grid, keys, () => keys.map((key) => cards.get(key).element));
    update(notes, answer.notes, () => answer.notes.map((words) => element("p.card", {}, words)));
    const isTraining = answer.programs.some((program) => program.is_training);
    askAgainAtMs = performance.now() + (isTraining ? WHILE_TRAINING_MS : 3 * EVERY_MS);
  }, EVERY_MS);

  function onContact(contact) {
    if (performance.now() > askAgainAtMs) {
      askAgainAtMs = Infinity;
      current.reload();
    }
    current.onContact(contact);
  }

  const all = query.source && link({ words: "All programs", view: "teach" }, "button.small");
  const top = element("div.teach-top", {}, element("p.quiet", {}, INTRO), all);
  return { element: element("div.stack", {}, top, current.problem, notes, grid), onContact };
}

/** Make a program's card. Its pieces are renewed apart, so that no button is replaced while the line runs. */
function programCard() {
  const [head, models, foot] = [element("div.stack"), element("div.stack"), element("div.buttons")];
  const card = element("section.card", {}, head, models, foot);
  const trials = new Map(); // by the model's number

  function show(program) {
    const { title, state, lines, is_training: isTraining } = program;
    card.setAttribute("aria-label", title);
    update(head, [title, state, lines, isTraining], () => [
      element("div.teach-top", {}, element("h2", {}, title), badge(state)),
      lines.map((line) => said(line)),
      isTraining && element("p.training", { role: "status" }, "Training… You may leave this page meanwhile."),
    ]);
    const steady = program.models.map((model) => ({ ...model, trial: null, to_see: null }));
    update(models, steady, () => {
      trials.clear();
      for (const model of program.models) trials.set(model.number, element("div.trial"));
      return program.models.map((model) => modelPanel(program, model, trials.get(model.number)));
    });
    for (const model of program.models) {
      update(trials.get(model.number), [model.trial, model.to_see], () => trialFacts(model));
    }
    const { teach, is_teaching_next: isNext, active_number: active, goes_back_to: goesBackTo } = program;
    update(foot, [teach, isNext, active, goesBackTo, isTraining], () => [
      !isTraining && link(teach, isNext ? "button.main" : "button"),
      active && teachButton("Roll back", () => rollBack(program)),
      active && link({ ...program.active_report, words: `Report of model ${active}` }, "button"),
    ]);
  }
  return { element: card, show };
}

function modelPanel(program, model, trial) {
  const ask = (step, dialog) => () => {
    const { source, program: name } = program;
    confirmStep({
      ...dialog,
      step: () => ({ step, source, program: name, model: model.number, anyway: !model.is_fit }),
    });
  };
  const tryIt = ask("try", {
    title: `Try model ${model.number} in shadow`,
    says: [
      program.title,
      "It will judge each bolt, but light no lamp and hold no part. You then see here how it does.",
    ],
    confirm: "Try in shadow",
  });
  const activate = ask("activate", {
    title: `Activate model ${model.number}`,
    says: [
      program.title,
      !model.is_fit && `It is not fit to use. ${model.why}`,
      !model.is_in_shadow && "It is not being tried in shadow.",
      "From the next bolt on it lights the lamp, and holds the parts that it finds bad. Other programs stay as they are. You can roll back.",
    ],
    confirm: model.is_fit ? "Activate" : "Activate anyway",
  });
  const discard = ask("discard", {
    title: `Discard model ${model.number}`,
    says: [program.title, "The model is dropped. Its curves stay, so it can be trained again."],
    confirm: "Discard",
  });
  return element(
    "div.model",
    { "data-tone": model.verdict.tone },
    element("h3", {}, model.title),
    element("p", {}, said(model.verdict, "b"), " ", model.why),
    model.advice && element("p", {}, element("b", {}, "Next: "), model.advice),
    trial,
    element(
      "div.buttons",
      {},
      !model.is_in_shadow && teachButton("Try in shadow", tryIt, model.is_fit ? "main" : ""),
      teachButton("Activate", activate, model.is_ready ? "main" : ""),
      teachButton("Discard", discard),
      link(model.report, "button"),
    ),
    element(
      "details",
      {},
      element("summary", {}, "What it learned from"),
      model.details.map((words) => element("p.quiet", {}, words)),
    ),
  );
}

function trialFacts({ trial, to_see: toSee }) {
  const records = ({ words, links }) =>
    element(
      "div.buttons",
      {},
      words,
      links.map((one) => link(one, "button.small")),
    );
  return [trial.map((words) => element("p", {}, words)), toSee.map(records)];
}

function rollBack({ title, source, program, active_number: model, goes_back_to: goesBackTo }) {
  confirmStep({
    title: `Roll back model ${model}`,
    says: [title, goesBackTo],
    confirm: "Roll back",
    step: () => ({ step: "rollback", source, program, model }),
  });
}

/** The report that training wrote on one model. */
export function teachReportView({ source, program, model }) {
  const report = printable("Training report", "teaching", { model });
  const current = follower(report.load, Infinity);
  const back = link({ words: "Back to the program", view: "teach", query: { source, program } }, "button");
  const top = element("div.teach-top", {}, back, element("div.buttons", {}, report.buttons));
  return { element: element("div.stack", {}, top, current.problem, report.element), onContact: current.onContact };
}
