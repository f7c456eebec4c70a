// The rows of the queue that are on the page. Each keeps its place and its content until the operator clears it.
//
// One that ends stays, with the reason. One that changes ends, and its new form is added last, like any new row.

import { run } from "./api.js";
import { repaint } from "./place.js";
import { isLeftAlone } from "./steady.js";

// A click that was already on its way must not land on a row that has just appeared.
const ARMING = 700;
const IDLE = 60_000;

let scope = null;
export const queue = { items: new Map(), counts: {}, total: 0, error: null };

export const items = () => [...queue.items.values()];
export const live = () => items().filter((item) => !item.ended);

export const isFailure = ({ kind }) => ["delivery", "handler", "stalled", "environment"].includes(kind);

export function forgetQueue() {
  scope = null;
}

const numbered = (row) => ({ key: `${row.n} ${row.mark}`, kind: row.kind, row });
const rejected = (row) => ({ key: `file ${row.file} ${row.at}`, kind: "rejected", row });
const session = (row) => ({ key: `session ${JSON.stringify([row.session, row.next_action])}`, kind: "continue", row });

/** Why each of these has ended. One that is only beyond the page, or no longer fits the search, has not. */
async function endings(missing, counts) {
  const found = new Map();
  const ofNumbers = missing.filter(({ row }) => row.n);
  if (ofNumbers.length) {
    const now = await run("pending", { n: ofNumbers.map(({ row }) => row.n), limit: ofNumbers.length });
    for (const item of now.outcome === "done" ? ofNumbers : []) {
      const { n, mark, kind, objects } = item.row;
      const row = now.pending.find((each) => each.n === n);
      if (row?.mark === mark) continue;
      const text = row ? `${n} has changed, and is listed again below.` : now.ended.find((each) => each.n === n)?.text;
      const isNews = !row && kind === "approval" && objects.length > 0 && !item.busy && !item.answer && found.size < 20;
      const last = isNews && (await run("log", { id: objects[0], limit: 1 })).entries?.[0];
      const since = last && last.at > item.row.at && !["approve", "deny"].includes(last.kind) && last.role !== "rule";
      found.set(item, since ? `${text}\n${last.author}: ${last.text}` : text);
    }
  }
  const files = missing.filter(({ kind }) => kind === "rejected");
  if (files.length) {
    const now = await run("pending", { kind: "rejected", limit: (counts.rejected ?? 0) + 1000 });
    for (const item of now.outcome === "done" ? files : []) {
      const row = now.rejected.find(({ file }) => file === item.row.file);
      if (row?.at !== item.row.at) found.set(item, row ? "It was rejected again, and is listed below." : "It is no longer in rejected/.");
    }
  }
  for (const item of missing) if (item.kind === "continue") found.set(item, "It no longer waits.");
  return found;
}

/** A page that is left alone sheds the rows that ended long ago. That moves the others, so they ignore clicks for a moment. */
function shedEnded() {
  const old = items().filter(({ ended, endedAt }) => ended && performance.now() - endedAt > IDLE);
  if (!old.length || live().some((item) => item.chosen || item.asking || item.busy) || !isLeftAlone(".queue", IDLE)) return;
  for (const item of old) queue.items.delete(item.place);
  arm(live());
}

function arm(some) {
  for (const item of some) item.arming = true;
  if (some.length) setTimeout(() => repaint(some.forEach((item) => (item.arming = false))), ARMING);
}

/** Bring the rows up to date with what fits `filter`, adding new ones while fewer than `size` are live. */
export async function syncQueue(machine, filter, size) {
  const wanted = JSON.stringify([machine, filter]);
  const began = performance.now();
  const result = await run("pending", { ...filter, limit: size });
  if (result.outcome !== "done") {
    if (wanted !== scope) Object.assign(queue, { items: new Map(), counts: {}, total: 0 });
    [scope, queue.error] = [wanted, result.text];
    return;
  }
  const afresh = wanted !== scope;
  // Each sort is cut at `size` by itself, so only the first `size` numbers are sure to have no gap.
  const listed = [...result.sessions.map(session), ...result.pending.slice(0, size).map(numbered), ...result.rejected.map(rejected)];
  const keys = new Map(listed.map(({ key, row }) => [key, row]));
  const ended = afresh ? [] : await endings(live().filter(({ key }) => !keys.has(key)), result.counts);

  if (afresh) queue.items = new Map();
  for (const [item, text] of ended) Object.assign(item, { ended: text, endedAt: performance.now(), chosen: false });
  shedEnded();
  for (const item of live().filter(({ key }) => keys.has(key))) {
    // What is asked cannot change under one mark, but the last error can.
    if (isFailure(item)) item.row = keys.get(item.key);
    // An answer that left the row waiting does not say how it ends.
    if (item.answeredAt < began) item.answer = null;
  }
  let room = size - live().length;
  // The listing may be from just before the operator's own click ended a row.
  const shown = new Set(items().filter(({ ended, endedAt }) => !ended || endedAt > began).map(({ key }) => key));
  const added = [];
  for (const item of listed) {
    if (shown.has(item.key) || room-- <= 0) continue;
    // An agent can wait again with the same words, and then needs a row of its own.
    item.place = queue.items.has(item.key) ? `${item.key} ${queue.items.size}` : item.key;
    queue.items.set(item.place, item);
    added.push(item);
  }
  if (!afresh && size === queue.size) arm(added);
  const counted = filter.kind ? [result.counts[filter.kind] ?? 0] : Object.values(result.counts);
  Object.assign(queue, { counts: result.counts, total: counted.reduce((sum, n) => sum + n, 0), size, error: null });
  scope = wanted;
}

export function clearEnded() {
  for (const item of items()) if (item.ended) queue.items.delete(item.place);
}
