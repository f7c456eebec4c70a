// The gate: its verdicts by tool and by rule, and the calls behind each figure.

import { run } from "./api.js";
import { h } from "./dom.js";
import { empty, linked, number, outcomeTag, panel, problem, prunedMark, queueLink, tag, threadLink, time, warning } from "./parts.js";
import { adjust, changed } from "./place.js";

const CALLS = 20;
const VERDICTS = { ran: "Ran", held: "Held", refused: "Refused", failed: "Failed", unknown: "Unknown", would: "Would stop" };
const MODES = {
  enforce: "Calls that break a rule are stopped.",
  observe: "Every call runs. “Would stop” counts those that enforce would have held or refused.",
};

const narrowed = (filter) => changed({ tool: null, rule: null, verdict: null, size: null, ...filter });

const figure = (n, filter) => h("td.figure", n ? h("a", { href: narrowed(filter) }, number(n)) : h("span.nil", "0"));

function table(names, figures, rows) {
  const head = h("tr", names.map((name) => h("th", name)), figures.map((name) => h("th.figure", name)));
  return h("div.scrolls", h("table.verdicts", h("thead", head), h("tbody", rows)));
}

const toolRow = (row) =>
  h("tr", { key: row.tool }, h("td", h("a.id", { href: narrowed({ tool: row.tool }) }, row.tool)),
    Object.keys(VERDICTS).map((verdict) => figure(row[verdict], { tool: row.tool, verdict })));

const ruleRow = ({ tool, rule, stopped, would }) =>
  h("tr", { key: `${tool} ${rule}` }, h("td", h("code", tool)), h("td", h("code", rule)),
    figure(stopped, { tool, rule }), figure(would, { tool, rule, verdict: "would" }));

const amount = (n) => h("td.figure", n === null ? h("span.nil", "not yet known") : n.toLocaleString("en", { maximumFractionDigits: 12 }));

const limitRow = ({ name, per, used, max, left, within, mode }) =>
  h("tr", { key: `${name} ${per}` }, h("td", h("code", name), mode === "observe" && [" ", tag("observed", "violet")]),
    h("td", per && h("code", per)), h("td", within ?? "for ever"), amount(used), amount(max), amount(left));

const limitsPanel = ({ limits, more }) =>
  panel("Limits", more > 0 && h("span.note", `the most used; /limits has ${number(more)} more`),
    table(["Limit", "For", "Within"], ["Used", "Max", "Left"], limits.map(limitRow)));

const callRow = ({ entry, at, thread, tool, verdict, would, reasons, text, pending }) =>
  h("li.row", { key: entry },
    h("p.line.wraps", h("b", tool), outcomeTag(verdict) || tag("ran", "green"), would && tag(`would be ${would}`, "violet"),
      reasons.map((reason) => tag(reason)), h("span.note", "in ", threadLink(thread)), time(at)),
    h("p.work", linked(text), queueLink(pending)));

export async function gate(here) {
  const { tool, rule, verdict } = here;
  const limit = Number(here.size) || CALLS;
  const [found, budgets] = await Promise.all([run("calls", { tool, rule, verdict, limit }), run("limits", {})]);
  if (found.outcome !== "done") return problem(found.text);
  if (!found.tools.length) {
    return panel("Gate", null, prunedMark(found.pruned),
      empty("The gate judges a model's calls to your own tools. This machine has no rules for tools, and no call to show."));
  }
  const filter = [tool, rule, VERDICTS[verdict]?.toLowerCase()].filter(Boolean).join(" · ");
  return [
    h("div.heading.start", h("h2", "Gate"), tag(found.mode, found.mode === "observe" ? "violet" : "green"), h("span.note", MODES[found.mode])),
    found.since && warning(`These figures begin at entry ${number(found.since)}. /calls --last N counts further back.`),
    found.pruned > 0 && warning(`The history up to entry ${number(found.pruned)} has been pruned, so its calls are not counted.`),
    h("div.split",
      panel("By tool", null, table(["Tool"], Object.values(VERDICTS), found.tools.map(toolRow))),
      panel("By rule", null, found.rules.length ? table(["Tool", "Rule"], ["Stopped", "Would stop"], found.rules.map(ruleRow)) : empty("No tool has a rule."))),
    budgets.limits?.length > 0 && limitsPanel(budgets),
    panel("Calls", [h("span.note", filter || "the latest first"), filter && h("a.more", { href: narrowed({}) }, "Show all")],
      found.calls.length ? h("ul.rows", found.calls.toReversed().map(callRow)) : empty("No such calls."),
      found.more > 0 && h("p.pager", h("span.note", `${number(found.more)} earlier`), h("button.quiet", { onclick: () => adjust({ size: limit + 5 * CALLS }) }, "Show earlier"))),
  ];
}
