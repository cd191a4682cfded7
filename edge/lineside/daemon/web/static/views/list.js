// A selection as a list of parts, records or alarms.
//
// The rows on the screen stay where they are, and are kept current. New ones are only counted until they are asked
// for, so that no row moves under a finger.

import { get } from "../lib/api.js";
import { button, element, fill, update } from "../lib/dom.js";
import { follower } from "../lib/follower.js";
import { go } from "../lib/router.js";
import { rowButtons, rowContent } from "../pieces/rows.js";
import { selectionHead } from "../pieces/selection.js";
import { link } from "../pieces/words.js";

export function listView(name, query) {
  const head = selectionHead(name, query);
  const heading = element("h2");
  const newer = element("span");
  const list = element("div.rows");
  const paging = element("div.buttons");
  const chosenBar = element("div.chosen-bar", { hidden: true });
  const tickAll = element("input", { type: "checkbox", onchange: () => chooseAll(tickAll.checked) });
  let shown = null; // `items` by their rows' keys, and the journal's newest number when they were listed
  let wantsNewest = false;

  const current = follower(async () => {
    const keys = shown && !wantsNewest ? [...shown.items.keys()].join(",") : "";
    const listing = await get(name, { ...head.selection, before: query.before, keys, after: keys && shown.newestSeq });
    if (!keys) showPage(listing);
    for (const row of listing.rows) shown.items.get(row.key).show(row);
    head.describe(listing.words);
    update(heading, listing.heading, () => listing.heading);
    update(newer, listing.newer, () => listing.newer && button(`${listing.newer}: show`, showNewest, "small.main"));
    showChosen();
  });

  function showPage(listing) {
    const items = new Map(listing.rows.map((row) => [row.key, listItem(showChosen)]));
    shown = { items, newestSeq: listing.newest_seq };
    wantsNewest = false;
    const elements = [...items.values()].map((item) => item.element);
    fill(list, items.size > 0 ? elements : element("p.empty", {}, "Nothing fits this selection."));
    const page = (words, before) => link({ words, view: name, query: { ...head.selection, before } }, "button");
    const note = listing.note && element("p.quiet", {}, listing.note);
    fill(paging, query.before && page("Newest", null), listing.older && page("Older", listing.older), note);
  }

  function showNewest() {
    if (query.before) return go(name, head.selection);
    wantsNewest = true;
    current.reload();
  }

  function chooseAll(isChosen) {
    for (const item of shown?.items.values() ?? []) item.tick.checked = isChosen;
    showChosen();
  }

  function showChosen() {
    const items = [...(shown?.items.values() ?? [])];
    const rows = items.filter((item) => item.tick.checked).map((item) => item.row);
    tickAll.checked = rows.length > 0 && rows.length === items.length;
    chosenBar.hidden = rows.length === 0;
    const clear = () => chooseAll(false);
    update(chosenBar, rows, () => [
      element("b", {}, `${rows.length} chosen`),
      element("div.buttons", {}, rowButtons(rows, "", clear), button("Clear", clear)),
    ]);
  }

  function onContact(contact) {
    current.onContact(contact);
    head.onContact(contact);
  }

  const top = element("div.list-head", {}, heading, newer, element("label.tick-all", {}, tickAll, "Tick all shown"));
  return { element: element("div.stack", {}, head.element, current.problem, top, list, paging, chosenBar), onContact };
}

function listItem(onTick) {
  const tick = element("input", { type: "checkbox", "aria-label": "Choose", onchange: onTick });
  const content = element("div.row");
  const item = {
    element: element("article.list-item", {}, element("label.tick", {}, tick), content),
    tick,
    row: null,
    show(row) {
      item.row = row;
      update(content, row, () => rowContent(row));
    },
  };
  return item;
}
