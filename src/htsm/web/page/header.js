// The top of the page: which machine, its phase, the views, and the slider through its entries.

import { signOut } from "./api.js";
import { h, render } from "./dom.js";
import { number, problem, tag, warning } from "./parts.js";
import { adjust, adjusting, place, view } from "./place.js";

const TABS = { overview: "Overview", timeline: "Timeline", continuity: "Continuity", conversations: "Conversations", gate: "Gate" };
const NOT_ROUTING = "Nothing is routing mail: no htsm mesh runs on this folder. Mail waits in the outboxes until you start one.";

const header = document.getElementById("header");
new ResizeObserver(() => document.documentElement.style.setProperty("--head", `${header.offsetHeight}px`)).observe(header);

function tabs(name, machine) {
  const tab = ([key, title], at) =>
    h("a", { href: view(key), title: `Key: ${at + 1}`, "aria-current": key === name && "page" }, title,
      key === "overview" && machine.waiting > 0 && h("span.count", { title: "Waiting for you" }, number(machine.waiting)));
  return h("nav.tabs", { "aria-label": "Views" }, Object.entries(TABS).map(tab));
}

function slider({ earliest, entries, pruned }) {
  // The address may have moved on while this view was loading.
  const at = Number(place().at) < entries ? Number(place().at) : null;
  const pages = { entry: null, before: null, after: null, inventory: null, cache: null, concepts: null };
  const go = (n) => adjust({ at: n < entries && n, ...pages });
  return h("div.slider", { class: at && "earlier" },
    h("label", { for: "entry" }, "Entry ", h("b", number(at ?? entries)), ` of ${number(entries)}`),
    h("input", {
      id: "entry", type: "range", min: earliest, max: entries, value: adjusting() ? undefined : (at ?? entries),
      title: `Keys: [ and ]${pruned ? `. The history up to entry ${pruned} has been pruned.` : ""}`, oninput: (event) => go(event.target.valueAsNumber),
    }),
    h("button.quiet", { title: "Key: n", "aria-disabled": String(!at), onclick: () => go(entries) }, "Now"));
}

export function drawHeader(here, name, { start, pulse, slow }, error) {
  const machine = pulse?.machine;
  const title = machine ? pulse.id : (pulse?.name ?? here.machine ?? "htsm");
  const waiting = machine?.waiting ?? pulse?.machines?.reduce((sum, each) => sum + (each.status?.waiting ?? 0), 0);
  const stalled = pulse?.routing === false ? NOT_ROUTING : pulse?.stalled;
  const state = error ? ["lost", "Not connected"] : stalled ? ["stalled", pulse.stalled ? "Stalled" : "Not routing"]
    : slow ? ["stalled", "Busy"] : ["", "Live"];
  document.title = `${waiting ? `(${waiting}) ` : ""}${title} · htsm`;
  document.body.classList.toggle("stale", Boolean(error));
  render(header, [
    h("div.bar",
      h("div.identity",
        h("img", { src: "icon.svg", alt: "htsm", width: 22, height: 22 }),
        start?.mesh && here.machine && h("a.up", { href: "#" }, "Mesh"),
        h("h1", title),
        machine && machine.phase !== "working" && tag(machine.phase, "amber"),
        h("span.live", { class: state[0] }, state[1]),
        start?.operator && h("button.quiet", { onclick: signOut }, `Sign out ${start.operator}`)),
      machine && tabs(name, machine),
      machine && slider(machine)),
    error ? problem(error) : stalled && warning(stalled),
  ]);
}
