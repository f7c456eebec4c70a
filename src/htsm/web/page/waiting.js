// What waits for the operator, each with its buttons.

import { run } from "./api.js";
import { act } from "./dock.js";
import { h } from "./dom.js";
import { empty, linked, number, pager, panel, problem, quote, tag, time } from "./parts.js";
import { adjust, redraw } from "./place.js";

const PAGE = 8;
const KINDS = {
  pointer: ["Pointer", "violet"],
  approval: ["Approval", "amber"],
  queue: ["Queued", ""],
  stalled: ["Stalled", "red"],
  delivery: ["Delivery", "red"],
  handler: ["Handler", "red"],
};
const MAIN_BUTTONS = { approve: "Approve", retry: "Retry" };
let asking = null;

// When an item goes, the next one's button takes its place under the second click of a double click.
const press = (command, values) => (event) => event.detail > 1 || act(command, values);

/** A button that first asks for a line of text. */
function ask(id, word, label, required, send) {
  function toggle() {
    asking = asking === id ? null : id;
    redraw();
  }
  async function onsubmit(event) {
    event.preventDefault();
    if ((await send(event.target.elements.text.value.trim()))?.outcome === "done" && asking === id) toggle();
  }
  const open = asking === id;
  return {
    button: h("button", { "aria-expanded": String(open), onclick: toggle }, `${word}…`),
    form: open && h("form.ask", { key: id, onsubmit, onkeydown: (event) => event.key === "Escape" && toggle() },
      h("input", { name: "text", "aria-label": label, placeholder: label, required, autocomplete: "off", autofocus: true }),
      h("button.primary", word)),
  };
}

/** The buttons for each unknown name, from the remedies that the row offers for it. */
function pointerControls({ n, thread, pointers, remedies }) {
  return pointers.slice(0, 5).map((name) => {
    const which = pointers.length > 1 ? ` ${name}` : "";
    const offered = (command) => remedies.filter((remedy) => remedy.command === command && remedy.arguments.name === name);
    const apply = (remedy) => press(remedy.command, { ...remedy.arguments, thread });
    const offers = offered("bind").filter((remedy) => !Object.keys(remedy.needs).length)
      .map((remedy) => h("button.offer", { onclick: apply(remedy) }, `Bind${which} to `, h("code", remedy.arguments.id)));
    const mint = offered("mint").map((remedy) => h("button", { class: !offers.length && "primary", onclick: apply(remedy) }, `Mint${which}`));
    const bind = ask(`bind ${n} ${name}`, `Bind${which}`, `The known ID that ${name} means`, true,
      (id) => act("bind", { name, id, thread }));
    return { offers, button: [mint, bind.button], form: bind.form };
  });
}

function item(key, [kind, tone], body, controls) {
  const offers = controls.flatMap((control) => control.offers ?? []);
  return h("li.item", { key },
    h("div.kind", tag(kind, tone)),
    h("div.body", body, offers.length > 0 && h("div.offers", h("span.note", "Suggested"), offers)),
    h("div.buttons", controls.map((control) => control.button)),
    controls.map((control) => control.form));
}

function pendingItem(row) {
  const { n, kind, pointers } = row;
  const failed = ["delivery", "handler", "stalled"].includes(kind);
  const deny = ask(`deny ${n}`, failed ? "Give up" : "Deny", "The reason (optional)", false,
    (reason) => act("deny", { n, reason }));
  const main = row.remedies.filter(({ command }) => command in MAIN_BUTTONS).map((remedy) => (
    { button: h("button.primary", { onclick: press(remedy.command, remedy.arguments) }, MAIN_BUTTONS[remedy.command]) }));
  const controls = [...main, ...pointerControls(row)];
  const thread = row.thread && ![row.author, "main"].includes(row.thread) && ` in ${row.thread}`;
  const about = h("span.note", `No. ${n}`, row.author && ` · ${row.author}`, thread, row.at && [" · ", time(row.at)]);
  const summary = h("code", linked(row.summary, pointers));
  const body = kind === "pointer"
    ? [h("h3", h("span", h("code", row.waits_for), pointers.length > 1 ? " are not known" : " is not known"), about),
      !row.summary.includes(row.detail) && quote(row.detail), h("p.work", summary)]
    : [h("h3", summary, about),
      kind === "approval" ? h("pre.values", linked(row.detail)) : h("p.work", row.text)];
  return item(n, KINDS[kind], body, [...controls, deny]);
}

function rejectedItem({ file, reason, at }) {
  const body = [h("h3", h("code", `rejected/${file}`), h("span.note", time(at))), h("p.work", reason)];
  const button = h("button", { onclick: press("retry", { file }) }, "Retry");
  return item(`file ${file}`, ["Rejected", "red"], body, [{ button }]);
}

export async function waiting(here) {
  const wanted = Number(here.waiting) || 0;
  const result = await run("pending", { limit: wanted + 20 + PAGE });
  if (result.outcome !== "done") return problem(result.text);
  const items = [...result.pending.map(pendingItem), ...result.rejected.map(rejectedItem)];
  const total = items.length + result.more;
  const skip = wanted < items.length ? wanted : 0;
  const go = (to) => () => adjust({ waiting: to });
  const counts = { pending: result.pending.length + result.more, rejected: result.rejected.length };
  const note = Object.entries(counts).filter(([, n]) => n).map(([word, n]) => `${number(n)} ${word}`);
  return panel("Waiting for you", h("span.note", note.join(" · ")),
    total ? h("ul.rows", items.slice(skip, skip + PAGE)) : empty("Nothing waits for you."),
    pager("Pages of waiting work", skip && go(skip - PAGE), skip + PAGE < total && go(skip + PAGE), ["Previous", "Next"]));
}
