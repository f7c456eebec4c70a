// One row of the queue.

import { controlsOf, isInert, verbsOnDenial } from "./controls.js";
import { h } from "./dom.js";
import { linked, quote, tag, threadLink, time } from "./parts.js";
import { repaint } from "./place.js";
import { isFailure } from "./queue.js";
import { valueTable } from "./values.js";

/** For each kind: its tag, its tone, and its name in the filter. */
export const KINDS = {
  approval: ["Approval", "amber", "Approvals"],
  confirm: ["Question", "amber", "Questions to users"],
  pointer: ["Unknown", "violet", "Unknown names"],
  outcome: ["Unsure", "red", "Writes of unknown outcome"],
  continue: ["Agent", "blue", "Agents that wait"],
  queue: ["Queued", "", "Queued work"],
  stalled: ["Stalled", "red", "Stalled rules"],
  delivery: ["Delivery", "red", "Failed deliveries"],
  handler: ["Handler", "red", "Failed handlers"],
  environment: ["Rules", "red", "A broken environment file"],
  rejected: ["Rejected", "red", "Rejected files"],
};
const EXPLAINED = {
  confirm: "This waits for its user's yes. Answer only if you speak for them.",
  outcome: "This write began, and nobody knows how it ended. Look in the tool's own records.",
  queue: "It runs when its author's earlier work on the same object has ended.",
};

const nameOf = ({ kind, row }) => (kind === "rejected" ? `rejected/${row.file}` : row.n ? `No. ${row.n}` : "the agent");

function about({ n, author, thread, at }) {
  const where = thread && thread !== "main" && (thread === author ? threadLink(thread) : [author, " in ", threadLink(thread)]);
  return h("p.note", `No. ${n}`, (where || author) && [" · ", where || author], at && [" · ", time(at)]);
}

function title({ kind, summary, tables, pointers, to, waits_for: names }) {
  if (kind === "pointer") return [h("code", names), pointers.length > 1 ? " are not known" : " is not known"];
  if (kind === "delivery") return ["Mail to ", h("code", linked(to)), " is not delivered"];
  const alone = ["approval", "confirm", "outcome"].includes(kind) && tables.length === 1;
  if (alone && !tables[0].target) return ["A call to ", h("code", tables[0].verb)];
  return h("code", linked(alone ? `${tables[0].verb} ${tables[0].target}` : summary, pointers));
}

function numbered(row) {
  const { kind, tables, words, message, pointers } = row;
  const failure = isFailure(row) && row.detail;
  return {
    said: [
      h("h3", title(row)),
      about(row),
      kind === "pointer" && h("p.work", h("code", linked(row.summary, pointers))),
      kind === "pointer" && row.main?.command === "bind" && !row.main.needs.id && h("p.work", row.text),
      kind === "pointer" ? !row.summary.includes(words || row.detail) && quote(words || row.detail) : quote(words, row.words_from),
      row.question && quote(row.question, "The user is asked"),
      (failure || EXPLAINED[kind]) && h("p.work", failure || EXPLAINED[kind]),
      row.on_denial.length > 0 && h("p.note", `Denying it applies ${verbsOnDenial(row)}.`),
      row.notes.map((note) => h("p.caution", linked(note))),
    ],
    shown: [
      tables.map((table) => valueTable(table, tables.length > 1 || Boolean(failure))),
      message && h("details", h("summary", "The whole message"), h("pre.source", { tabindex: 0 }, message)),
    ],
  };
}

/** What a row says, and the values that it shows. */
export function described({ kind, row }) {
  if (kind === "rejected") return { said: [h("h3", h("code", `rejected/${row.file}`)), h("p.note", time(row.at)), h("p.work", row.reason)] };
  if (kind !== "continue") return numbered(row);
  const who = row.session ? ["The session ", h("code", row.session)] : "The agent";
  return { said: [h("h3", who, " has reoriented, and waits to continue"), row.next_action && quote(row.next_action, "Its next action")] };
}

export function itemRow(item) {
  const [word, tone] = KINDS[item.kind] ?? [item.kind, ""];
  const { said, shown = [] } = described(item);
  const controls = controlsOf(item);
  const suggestions = controls.flatMap((control) => control.suggestion ?? []);
  const onchange = (event) => repaint((item.chosen = event.target.checked));
  const ending = item.ended && (item.answer ?? item.ended);
  const hasValues = shown.flat().some(Boolean);
  return h("li.item", { key: item.place, class: [item.ended && "ended", item.chosen && "chosen", hasValues && "valued"].filter(Boolean).join(" ") },
    h("label.kind",
      h("input", { type: "checkbox", "aria-label": `Select ${nameOf(item)}`, checked: Boolean(item.chosen), disabled: isInert(item) || item.kind === "continue", onchange }),
      tag(word, tone)),
    h("div.body", said, suggestions.length > 0 && h("div.offers", h("span.note", "Suggested"), suggestions)),
    hasValues && h("div.shown", shown),
    // The reason lies over the buttons, so that a row is as tall after it has ended as before.
    h("div.actions", h("div.buttons", controls.map((control) => control.button)),
      ending && h("p.ending", { class: item.answer && "own", title: ending }, h("b", item.answer ? "Done. " : "Ended. "), ending)),
    controls.map((control) => control.form));
}
