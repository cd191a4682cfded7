// Sends the steps of teaching, each after a dialog that says what it will do.

import { NoAnswer, post, Refusal } from "../lib/api.js";
import { element } from "../lib/dom.js";
import { notify } from "../lib/notices.js";
import { offer } from "./actions.js";
import { actionButton, ensureAllowed, personsName, signIn } from "./person.js";

const ACTIONS = ["teach"];
const PATIENCE_MS = 60000; // a small box takes a while to load a model

/** Send one step, and return the answer. It is never sent again unasked, unless it was refused for want of a sign-in. */
async function sendStep({ command }) {
  try {
    return await post("teach", command, PATIENCE_MS);
  } catch (error) {
    if (error instanceof Refusal && error.needsSignIn && (await signIn())) return sendStep({ command });
    if (error instanceof NoAnswer)
      throw new Error("the box did not answer. Look at how things stand before you repeat it.");
    throw error;
  }
}

/** Make a button that only those see who may teach. */
export function teachButton(words, onclick, kind = "") {
  return actionButton(ACTIONS, words, onclick, kind);
}

/** Ask before a step. `says` are sentences, and `step` returns the request, once the `fields` are filled in. */
export function confirmStep({ title, says, fields = [], confirm, step, onDone }) {
  offer(ACTIONS, () => ({
    title,
    intro: says.filter(Boolean).map((words) => element("p", {}, words)),
    fields,
    confirm,
    request: () => ({ command: step() }),
    deliver: sendStep,
    onDone,
  }));
}

/** Take a step that is easily undone. It asks only if nobody has given a name yet. */
export async function takeSmallStep(dialog) {
  if (!(await ensureAllowed(ACTIONS))) return;
  if (!personsName()) return confirmStep(dialog);
  try {
    await sendStep({ command: { ...dialog.step(), by: personsName() } });
    dialog.onDone();
  } catch (error) {
    notify(`Not done: ${error.message}`, true);
  }
}
