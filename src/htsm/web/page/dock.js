// The command box, and the answers to what was typed or pressed.

import { call } from "./api.js";
import { h, render } from "./dom.js";
import { linked, outcomeTag } from "./parts.js";
import { redraw } from "./place.js";

const SHOWN = 6;
const CLEARANCE = 8;
const dock = document.getElementById("dock");
const box = () => document.getElementById("command");
const typed = [];
const running = new Set();
let commands = [];
let recalled = 0;
let unsent = "";
let answer = null;
let room = 0;

async function submit(title, body) {
  const request = JSON.stringify(body);
  // A double click must not mint twice.
  if (running.has(request)) return null;
  running.add(request);
  answer = { title, text: "Running…" };
  draw();
  const result = await call("run", body).catch((error) => ({
    outcome: "failed",
    text: `${error.message}${error.unanswered ? " This command may or may not have run: look before you repeat it." : ""}`,
  }));
  running.delete(request);
  answer = { ...result, title };
  draw();
  redraw();
  return result;
}

/** Run a command for a button, and show its answer. */
export const act = (command, values, row) => submit(`/${command}`, { command, values, row });

function fill(line) {
  box().value = line;
  box().focus();
  draw();
}

function remember(line) {
  if (line.trim() && typed.at(-1) !== line) typed.push(line);
  [recalled, unsent] = [typed.length, ""];
}

/** Put the start of a command in the box. What was there can be recalled. */
export function offer(line) {
  remember(box().value);
  fill(line);
}

export function closeAnswers() {
  answer = null;
  if (box()) draw();
}

async function onsubmit(event) {
  event.preventDefault();
  const line = box().value;
  if (!line.trim()) return;
  remember(line);
  box().value = "";
  const result = await submit(line, { line });
  if (result?.code === "usage" && !box().value) box().value = line;
}

function fitting() {
  const [, word, finished] = /^\s*\/?(\S*)(\s?)/.exec(box()?.value.toLowerCase() ?? "");
  return word ? commands.filter(({ name }) => (finished ? name === word : name.startsWith(word))) : [];
}

function onkeydown(event) {
  const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const found = fitting();
  if (by && typed.length) {
    // Whatever is being typed, even over a recalled line, is what the way down ends in.
    if (box().value !== typed[recalled]) [recalled, unsent] = [typed.length, box().value];
    recalled = Math.max(0, Math.min(typed.length, recalled + by));
    fill(typed[recalled] ?? unsent);
  } else if (event.key === "Tab" && !event.shiftKey && found.length === 1 && !/\S\s/.test(box().value)) {
    fill(`/${found[0].name} `);
  } else {
    return;
  }
  event.preventDefault();
}

function remedies({ remedies: all = [] }) {
  const lines = [...new Set(all.filter(({ command }) => command).map(({ line }) => line))].slice(0, SHOWN);
  const button = (line) => h("button.offer", { title: "Put this in the box", onclick: () => offer(line) }, h("code", line));
  return lines.length > 0 && h("div.offers", lines.map(button));
}

/** The answer lies over the foot of the page, or over its head if the focus is there. Either way nothing has to move. */
function placeAnswers() {
  const sheet = dock.querySelector(".sheet");
  if (!sheet) return;
  const focused = document.activeElement?.matches("main *") && document.activeElement.getBoundingClientRect();
  const foot = dock.getBoundingClientRect().top - sheet.offsetHeight;
  const isCovered = Boolean(focused) && focused.bottom + CLEARANCE > foot && focused.top < innerHeight;
  const head = Math.max(0, document.getElementById("header").getBoundingClientRect().bottom);
  sheet.toggleAttribute("data-raised", isCovered);
  // The header is covered too where there is no other room.
  sheet.style.top = isCovered ? `${Math.max(0, Math.min(head, focused.top - CLEARANCE - sheet.offsetHeight))}px` : "";
  // The page's last rows can be scrolled clear of it. That room is never taken back, which would move them.
  room = Math.max(room, sheet.offsetHeight);
  dock.style.marginTop = `${room}px`;
}

for (const name of ["focusin", "scroll", "resize"]) addEventListener(name, placeAnswers);

function draw() {
  const hints = fitting().slice(0, SHOWN);
  render(dock, [
    h("div.sheet", h("div.bar",
      h("div.answers", { role: "status" }, answer && h("div.answer",
        h("header", h("code", answer.title), outcomeTag(answer.outcome), h("button.quiet", { onclick: closeAnswers }, "Close")),
        h("pre", { tabindex: 0 }, linked(answer.text || "Done.", answer.pointers)),
        remedies(answer))),
      hints.length > 0 && h("ul.hints", hints.map(({ usage, summary }) => h("li", h("code", usage), h("span", summary)))))),
    h("form.bar", { onsubmit },
      h("input", {
        id: "command", "aria-label": "Command", placeholder: "Type a command, such as /help",
        autocomplete: "off", autocapitalize: "off", spellcheck: "false", oninput: draw, onkeydown,
      }),
      h("kbd", { title: "Press / to come here" }, "/"),
      h("button", "Run")),
  ]);
  placeAnswers();
}

export function drawDock(table, shown) {
  commands = table;
  dock.hidden = !shown;
  if (!shown) answer = null;
  draw();
}
