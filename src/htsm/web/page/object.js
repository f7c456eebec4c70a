// One object: what waits on it, its lifecycle, its fields with the message behind each, and what refers to it.

import { run } from "./api.js";
import { offer } from "./dock.js";
import { h } from "./dom.js";
import { lifecycle } from "./lifecycle.js";
import { objectRow } from "./memories.js";
import { empty, idLink, linked, panel, quote, tag, time } from "./parts.js";
import { adjust, changed, view } from "./place.js";
import { entryRow, inputOf, pagedEntries } from "./timeline.js";
import { waiting } from "./waiting.js";

const HISTORY = 15;
const REFERRING = 10;
// As many as an object keeps.
const NARRATIVES = 20;
const HOW = { due: ", by a timer", release: ", after a hold" };

async function field(cause, here, description) {
  const open = here.field === cause.field;
  let log = open && (await run("log", { entry: cause.entry }));
  if (log.held_in) log = await run("log", { entry: log.held_in });
  const entry = log?.entries?.[0];
  const how = cause.kind === "approve" ? `, approved by ${cause.decider ?? "the operator"}`
    : cause.decider ? `, on a denial by ${cause.decider}` : (HOW[cause.kind] ?? "");
  return h("li.field", { key: cause.field },
    h("span.note", cause.field),
    h("div", h("code.value", linked(cause.text)), description && h("p.note", description)),
    h("button.quiet", { "aria-expanded": String(open), onclick: () => adjust({ field: !open && cause.field }) },
      `${cause.by}${how} · entry ${cause.entry}`),
    open && h("div.behind", entry
      ? [h("p.note", h("a", { href: view("timeline", { entry: entry.n }) }, `Entry ${entry.n}`),
        ` · ${entry.kind} from ${entry.author} · `, time(entry.at)), inputOf(entry)]
      : h("p.note", log.text)));
}

function heading(status, why, rules) {
  const { id, memory, version, owner, retired, allowed, requested } = status;
  const meaning = (name) => rules.edges?.find((edge) => edge.on === name && edge.description)?.description;
  // A verb that has been asked for is answered in the queue. Asking again would only make a second request.
  const verb = (name) => Object.hasOwn(requested, name)
    ? tag(`${name} waits as No. ${requested[name]}`, "amber")
    : h("button", { key: name, title: meaning(name), onclick: () => offer(`/do ${id} ${name} `) }, `${name}…`);
  return h("div.title",
    h("div",
      h("h2", h("code", id), tag(memory), retired && tag("retired", "red")),
      rules.description && h("p", rules.description),
      h("p.note", `Version ${version} · ${why.origin}`, memory === "cache" && owner && [" · owned by ", idLink(owner)])),
    h("div.buttons.verbs", allowed?.map(verb)));
}

const narrative = ({ from, at, text }) => h("li.row", h("div.line", idLink(from), time(at)), quote(text));

const example = ({ text, fields }) =>
  h("li.row", quote(text), h("code.note", Object.entries(fields).map(([name, value]) => `${name} = ${JSON.stringify(value)}`).join(", ")));

const lookalike = ({ sort, samples, field }) =>
  h("li.row", h("span.note", field ? `${sort}, not ${field}` : sort), samples.map((sample) => quote(sample)));

function referring(list, limit) {
  const more = list.next && h("p.pager", h("span.note", "There are more."), h("button.quiet", { onclick: () => adjust({ refers: limit + 50 }) }, "Show more"));
  return panel("Refers to it", h("span.note", "objects with this ID in a field"),
    list.objects?.length ? [h("ul.rows", list.objects.map(objectRow)), more] : empty("Nothing does."));
}

/** The latest entries up to the slider, unless another page was chosen. */
async function history(id, here) {
  const { at, before, after } = here;
  const log = await run("log", { id, limit: HISTORY, after, before: before ?? (at && !after ? Number(at) + 1 : undefined) });
  if (log.outcome !== "done") return panel("History", null, empty(log.text));
  const shown = at && log.entries.findLast(({ n }) => n <= Number(at))?.n;
  const stay = { before: log.newer && log.entries.at(-1)?.n + 1, after: null };
  const isLatest = (entry) => !log.newer && entry === log.entries.at(-1);
  const row = (entry) => entryRow(entry, changed({ at: !isLatest(entry) && entry.n, ...stay }), entry.n === shown);
  return panel("History", h("span.note", "and what changed"), pagedEntries(log, "Pages of its history", row));
}

export async function object(here, known) {
  const { at } = here;
  const status = await run("status", { id: here.id ?? "", at });
  if (status.outcome !== "done") return panel(here.id ?? "Object", null, h("p.empty", linked(status.text, [here.id])));
  const { id, narratives } = status;
  const limit = Number(here.refers) || REFERRING;
  const [why, changes, rules, queue, refers] = await Promise.all([
    run("why", { id, at }),
    history(id, here),
    run("lifecycle", { kind: id.split("#")[0] }),
    waiting(here, known, id),
    run("list", { refers: id, at, limit, retired: true }),
  ]);
  const described = (name) => rules.fields?.find((each) => each.name === name)?.description;
  const fields = await Promise.all(why.causes.map((cause) => field(cause, here, described(cause.field))));
  const unset = rules.fields?.filter(({ name, description }) => description && !Object.hasOwn(status.fields, name)) ?? [];
  const unsetRow = ({ name, description }) => h("li.field", { key: name }, h("span.note", name), h("p.note", h("i", "not set"), ` · ${description}`));
  return [
    heading(status, why, rules),
    queue,
    status.memory === "inventory" && rules.states?.length > 0 && lifecycle(rules, status),
    h("div.split",
      h("div.stack",
        panel("Fields", h("span.note", "and who set each"), fields.length + unset.length ? h("ul.rows", fields, unset.map(unsetRow)) : empty("It has no fields.")),
        narratives.length > 0 && panel("Narratives", narratives.length === NARRATIVES && h("span.note", `the latest ${NARRATIVES}`),
          h("ul.rows", narratives.toReversed().map(narrative))),
        referring(refers, limit),
        rules.examples?.length > 0 && panel("Examples", h("span.note", "of requests for this kind"), h("ul.rows", rules.examples.map(example))),
        rules.lookalikes?.length > 0 && panel("Lookalikes", h("span.note", "that a model may be misled by"), h("ul.rows", rules.lookalikes.map(lookalike)))),
      changes),
  ];
}
