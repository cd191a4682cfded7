// Sends a person's command so that it is done once, and so that they learn what really came of it.

import { get, NoAnswer, newId, pause, post, Refusal } from "../lib/api.js";
import { askNow, boxTimeS, contact } from "../lib/contact.js";
import { openDialog } from "../lib/dialog.js";
import { button, element } from "../lib/dom.js";
import { noteCommandDone } from "../lib/follower.js";
import { notify, pinNotice } from "../lib/notices.js";
import { nameField, personsName, rememberName, signIn } from "./person.js";

const ANSWER_MS = 3000;
const RETRY_MS = 500;
const GOOD_FOR_S = 60; // the box refuses a command that reaches it later, as the person may have gone by then
const SUGGESTIONS_MS = 1500;

/**
 * Send a request until the box answers, and return the answer. Throws a Refusal.
 * It has the same id each time, so the box carries it out once. `onSlow` is called whenever an answer is missed.
 */
export async function send(request, onSlow) {
  const body = { ...request, id: newId(), not_after_s: boxTimeS() + GOOD_FOR_S };
  let mayHaveArrived = false;
  for (;;) {
    try {
      const earlier = mayHaveArrived ? await get("told", { id: body.id }, ANSWER_MS) : null;
      return earlier ?? (await post("tell", body, ANSWER_MS));
    } catch (error) {
      if (error instanceof NoAnswer) {
        mayHaveArrived = true;
        onSlow();
        await pause(RETRY_MS);
      } else if (!(error instanceof Refusal && error.needsSignIn && (await signIn()))) {
        throw error;
      } else {
        body.not_after_s = boxTimeS() + GOOD_FOR_S;
      }
    }
  }
}

/** Return what people typed lately, by field. A dialog does without it if the journal is slow. */
export function suggestions() {
  return get("suggestions", {}, SUGGESTIONS_MS).catch(() => ({}));
}

/**
 * Open the dialog for a command.
 * `request` makes the request of the filled-in `fields`, and its command gets the person's name.
 * `other`, with `words` and a `request`, is a second way out that needs none of the fields.
 * `deliver` takes the place of `send`, for what is no command to a station.
 */
export function commandDialog({ title, intro, fields = [], recent, confirm = "Confirm", request, ...more }) {
  const { other, onDone, deliver = send } = more;
  const signature = signatureOf(recent.by ?? []);

  async function submit(makeRequest, needed) {
    const lacking = [...needed, signature].find((field) => field.problem());
    if (lacking) {
      dialog.say(lacking.problem());
      lacking.element.scrollIntoView({ block: "nearest" });
      return;
    }
    const { command, ...rest } = makeRequest();
    signature.remember();
    dialog.setBusy(true);
    dialog.say("Sending…", false);
    let waiting = null;
    const onSlow = () => {
      dialog.say("The box has not answered yet. The page keeps asking, and it will not be done twice.", false);
      waiting ??= pinNotice(`${title}: waiting for the box to answer…`);
    };
    try {
      const answer = await deliver({ ...rest, command: { ...command, by: signature.value() } }, onSlow);
      noteCommandDone();
      await askNow();
      dialog.close();
      notify(answer.words);
      onDone?.();
    } catch (error) {
      dialog.setBusy(false);
      dialog.say(`Not done: ${error.message}`);
      if (!dialog.isOpen()) notify(`${title}: not done: ${error.message}`, true);
    }
    waiting?.remove();
  }

  const dialog = openDialog({
    title,
    body: [intro, fields.map((field) => field.element), signature.element],
    confirm,
    onConfirm: () => submit(request, fields),
    moreButtons: other ? [button(other.words, () => submit(other.request, []))] : [],
  });
}

/** Show whose name the command will bear. Without accounts it can be typed, or changed. */
function signatureOf(recentNames) {
  const known = personsName();
  const field = nameField(recentNames, known);
  const line = element("p.signature", {}, `As ${known} `);
  if (contact.who.has_accounts) {
    return { element: line, value: () => known, problem: () => "", remember() {} };
  }
  line.append(button("Not you?", () => line.replaceWith(field.element), "small"));
  return { ...field, element: known ? line : field.element, remember: () => rememberName(field.value()) };
}
