// Talking to the server.

import { place } from "./place.js";

// The token leaves the address at once, so that it is in no bookmark or copied link.
let offered = new URLSearchParams(location.search).get("token");
if (location.search) history.replaceState(null, "", `/${location.hash}`);

const STOPPED = "htsm ui does not answer. If it was stopped, start it again and open the address that it prints.";
const RESTARTED = "htsm ui has been started again, with a new token. Open the address that it printed, and this tab goes on too.";
const asked = new Set();
let heard = 0;

/** A number that JavaScript would write differently, such as 10.0 or a very long one, keeps its digits. */
function exactly(_, value, context) {
  return typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value;
}

async function post(name, body, token) {
  const request = { at: performance.now() };
  asked.add(request);
  try {
    const response = await fetch(`/api/${name}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${encodeURIComponent(token)}` },
      body: JSON.stringify({ machine: place().machine, ...body }),
      // Under the page's own policy, a browser may send its Origin as "null".
      referrerPolicy: "strict-origin",
    });
    const text = await response.text();
    heard = performance.now();
    return { status: response.status, text };
  } catch {
    throw Object.assign(new Error(STOPPED), { unanswered: true });
  } finally {
    asked.delete(request);
  }
}

/** Forget the token, and go to the page that asks for one. That comes back to this view. */
export function signOut() {
  localStorage.removeItem("token");
  location.replace(`/?sign-in${location.hash}`);
}

export async function call(name, body = {}) {
  // All tabs share the stored token, so one from an old link must not take its place.
  const token = offered;
  if (token && (await post("start", {}, token)).status === 200) localStorage.setItem("token", token);
  offered = null;
  const { status, text } = await post(name, body, localStorage.getItem("token"));
  // Only a service answers so, for a token that has expired or been revoked.
  if (status === 401) signOut();
  if (status !== 200) throw new Error(status === 403 ? RESTARTED : `htsm ui has failed: ${text}. Its terminal says more.`);
  return JSON.parse(text, exactly);
}

/** Run a command from the table. Values that are undefined are left out. */
export const run = (command, values = {}) => call("run", { command, values });

/** For how many milliseconds the server has owed an answer and given none. */
export function silence() {
  const [oldest] = asked;
  return oldest ? performance.now() - Math.max(oldest.at, heard) : 0;
}
