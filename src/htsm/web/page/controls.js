// The buttons of one row of the queue. They are made from its remedies, and act on that row alone.

import { act } from "./dock.js";
import { h } from "./dom.js";
import { repaint } from "./place.js";
import { isFailure } from "./queue.js";

const SIGNED = ["approve", "deny", "resolve"];
const MARKED = ["approve", "deny"];
const IN_THREAD = ["mint", "bind", "route", "spawn"];
const RESOLVED = { happened: "It happened", failed: "It did not happen" };

export const operatorName = () => localStorage.getItem("name") ?? "";

export const verbsOnDenial = (row) => row.on_denial.map((action) => action.split(" ")[0]).join(", ");

export const isInert = (item) => Boolean(item.ended || item.busy || item.arming);

export const offers = (item, command) =>
  item.kind === "rejected" ? ["retry", "dismiss"].includes(command) : item.row.remedies.some((each) => each.command === command);

/** Run a command for some rows. Each is inert meanwhile, and remembers an answer that ended it. */
export async function actOn(items, command, values) {
  const signed = SIGNED.includes(command) && { by: operatorName() };
  const marked = MARKED.includes(command) && { mark: items.map(({ row }) => row.mark).join(",") };
  const placed = IN_THREAD.includes(command) && { thread: items[0].row.thread };
  for (const item of items) item.busy = true;
  repaint();
  const result = await act(command, { ...placed, ...values, ...signed, ...marked }, placed ? [items[0].row.n, items[0].row.mark] : undefined);
  items.forEach((item, at) => {
    const own = result?.each?.[at] ?? result;
    item.busy = false;
    if (own?.outcome !== "done") return;
    Object.assign(item, { answer: own.text.split("\n")[0], answeredAt: performance.now(), chosen: false });
    // Other commands can succeed and leave the row waiting, so for those the queue has the last word.
    if (SIGNED.includes(command)) Object.assign(item, { ended: item.answer, endedAt: performance.now() });
  });
  repaint();
}

function button(item, text, { primary, suggested, open }, press) {
  const inert = isInert(item);
  const onclick = (event) => event.detail > 1 || isInert(item) || press();
  const tone = primary ? "primary" : suggested && "offer";
  return h("button", { class: tone, "aria-disabled": inert && "true", "aria-expanded": open, onclick }, text);
}

/** A button that first asks for a line of text. What is typed outlives every update. */
function asking(item, word, label, { primary, required }, send) {
  const open = item.asking === label;
  const toggle = () => repaint((item.asking = item.asking === label ? null : label));
  function onsubmit(event) {
    event.preventDefault();
    if (!isInert(item)) send(event.target.elements.text.value.trim());
  }
  function onkeydown(event) {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    event.target.closest(".item").querySelector("[aria-expanded=true]").focus();
    toggle();
  }
  const drafts = (item.drafts ??= {});
  return {
    button: button(item, `${word}…`, { primary: primary && !open, open: String(open) }, toggle),
    form: open && h("form.ask", { key: label, onsubmit, onkeydown },
      h("input", {
        name: "text", "aria-label": label, placeholder: label, required, autocomplete: "off", autofocus: true,
        value: drafts[label] ?? "", oninput: (event) => (drafts[label] = event.target.value),
      }),
      h("button.primary", { "aria-disabled": isInert(item) && "true" }, word)),
  };
}

function control(item, remedy) {
  const { command, arguments: given, needs } = remedy;
  const { main, pointers = [] } = item.row;
  const primary = item.kind === "continue" || main?.line === remedy.line;
  const send = (more) => actOn([item], command, { ...given, ...more });
  const name = given.name ?? given.id;
  const how = given.template ? ` from ${given.template}` : given.kind ? ` as ${given.kind}` : "";
  const word = command[0].toUpperCase() + command.slice(1) + (pointers.length > 1 && name ? ` ${name}` : "") + how;
  if (command === "deny") {
    const follows = verbsOnDenial(item.row);
    const label = `The reason (optional)${follows && `, for ${follows}`}`;
    return asking(item, isFailure(item) ? "Give up" : "Deny", label, {}, (reason) => send({ reason }));
  }
  if (command === "bind" && !needs.id) {
    const text = given.name === given.id ? "Show it to its thread" : [`${word} to `, h("code", given.id)];
    return { [primary ? "button" : "suggestion"]: button(item, text, { primary, suggested: true }, () => send()) };
  }
  const [needed] = Object.keys(needs);
  if (needed) {
    const label = command === "bind" ? `The known ID that ${name} means` : `The ${needed} for ${name}`;
    return asking(item, word, label, { primary, required: true }, (text) => send({ [needed]: text }));
  }
  const plain = button(item, command === "resolve" ? RESOLVED[given.ending] : word, { primary }, () => send());
  if (command !== "route") return { button: plain };
  const routed = asking(item, `${word} to a folder`, `The folder for the mail of ${name}`, { required: true }, (path) => send({ path }));
  return { button: [plain, routed.button], form: routed.form };
}

/** Each has a `button` or a `suggestion`, and perhaps an open `form`. */
export function controlsOf(item) {
  const { file, remedies } = item.row;
  if (item.kind !== "rejected") return remedies.filter(({ command }) => command).map((remedy) => control(item, remedy));
  return [
    { button: button(item, "Retry", {}, () => actOn([item], "retry", { file, now: true })) },
    { button: button(item, "Dismiss", {}, () => actOn([item], "dismiss", { files: [file] })) },
  ];
}
