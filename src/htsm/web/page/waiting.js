// The queue: what waits for the operator, with its search, its filter and its footer.

import { bulkControls } from "./bulk.js";
import { operatorName } from "./controls.js";
import { h } from "./dom.js";
import { itemRow, KINDS } from "./item.js";
import { empty, number, problem, searchBox } from "./parts.js";
import { adjust, changed, repaint } from "./place.js";
import { clearEnded, items, live, queue, syncQueue } from "./queue.js";

const FIRST = 10;
const MORE = 50;

function filters(here) {
  const all = Object.values(queue.counts).reduce((sum, n) => sum + n, 0);
  const option = (kind, title, n) => h("option", { key: kind, value: kind }, `${title} (${number(n)})`);
  const narrow = (changes) => adjust({ size: null, n: null, ...changes });
  return [
    searchBox("Search what waits", here.find, (find) => narrow({ find })),
    h("select", { "aria-label": "Kind", value: here.kind ?? "", onchange: (event) => narrow({ kind: event.target.value }) },
      option("", "Everything", all), Object.entries(KINDS).map(([kind, [, , title]]) => option(kind, title, queue.counts[kind] ?? 0))),
  ];
}

const signature = () =>
  h("input.signature", {
    "aria-label": "Your name, for the journal", placeholder: "Your name", title: "The journal keeps it with your decisions",
    maxlength: 100, value: operatorName(), oninput: (event) => localStorage.setItem("name", event.target.value.trim()),
  });

function footer(here, size) {
  const [shown, { total }] = [live().length, queue];
  const grow = (to) => () => adjust({ size: to });
  if (here.n) return h("footer.pager", h("span.note", `Only No. ${here.n} is shown.`), h("a", { href: changed({ n: null }) }, "Show all that waits"));
  return total > shown && h("footer.pager",
    h("span.note", `${number(shown)} of ${number(total)} are shown.`),
    h("span", total - shown > MORE && h("button.quiet", { onclick: grow(size + MORE) }, `Show ${MORE} more`),
      h("button.quiet", { key: "all", onclick: grow(total + MORE) }, `Show all ${number(total)}`)));
}

function panel(here, size, title, about, isSignedIn) {
  const ended = items().length - live().length;
  const isFiltered = here.find || here.kind || here.n;
  if (about && !items().length && !queue.error) return null;
  return h("section.panel.queue", { "aria-label": title, key: "queue" },
    h("header", h("h2", title), h("span.tally", number(queue.total)), here.at && h("span.note", "as it is now"),
      h("div.tools", !about && filters(here), !isSignedIn && signature())),
    items().length > (about ? 1 : 0) && h("div.bulk", bulkControls(),
      h("button.quiet.clear", { "aria-disabled": String(!ended), onclick: () => repaint(clearEnded()) }, "Clear ended rows")),
    queue.error && problem(queue.error),
    items().length ? h("ul.rows", items().map(itemRow)) : !queue.error && empty(isFiltered ? "Nothing like that waits." : "Nothing waits for you."),
    footer(here, size));
}

/** With `about`, only what waits on that object, and nothing at all if there is none. */
export async function waiting(here, { pulse, start }, about) {
  const size = Number(here.size) || FIRST;
  const filter = about ? { about } : { search: here.find?.trim(), kind: here.kind, n: here.n };
  await syncQueue(pulse.id, filter, size);
  return () => panel(here, size, about ? "Waiting on it" : "Waiting for you", about, Boolean(start.operator));
}
