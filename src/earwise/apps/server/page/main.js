// The served page: joins its controls to the server and the views.

import { $, fill, unlessBusy } from "./dom.js";
import { chosenFiles, droppedFiles } from "./files.js";
import { listen } from "./microphone.js";
import { fetchJson } from "./server.js";
import { clearErrors } from "./shell.js";
import { drawBars } from "./sound.js";
import { addFiles, applySpeakers, showResult } from "./uploads.js";
import * as views from "./views.js";

const LEVELS_KEPT = 200;

const levels = [];
let model, stopListening, written;

function showLevel(level) {
  levels.splice(0, levels.push(level) - LEVELS_KEPT);
  drawBars($("meter"), (count) => [...Array(count).fill(0), ...levels].slice(-count));
}

function showListening(isOn) {
  $("microphone").ariaPressed = isOn;
  $("status").textContent = isOn ? "Listening…" : "Press and speak";
  levels.length = 0;
  showLevel(0);
}

// An edit to the model's file, new lists or a restart change what it can be asked.
async function refreshModel() {
  const newest = await fetchJson("model");
  if (JSON.stringify(newest) === JSON.stringify(model)) return;
  model = newest;
  const roles = model.roles ?? [];
  const orders = roles.length === 2 ? [roles, roles.toReversed()] : [];
  fill($("speakers"), new Option("unknown", ""), orders.map((order) => new Option(order.join(", "))));
  fill($("roles"), roles.map((role) => new Option(role)));
  fill($("model"), model.name);
  fill($("about"), views.about(model));
  $("channels").hidden = !orders.length;
  $("speak").hidden = Boolean(model.reads_text);
  $("write").hidden = !model.reads_text;
  $("model").hidden = document.querySelector("main").hidden = false;
  showLevel(0);
}

// Gives the function that adds a turn. The call gets its card with the first.
function liveCall(source) {
  let view;
  return (turn, sound, findings) => {
    view ??= views.conversation(model.acts, { turns: [] }, source, sound);
    if (!view.card.isConnected) showResult(view.card);
    view.add(turn, findings);
  };
}

async function startListening() {
  clearErrors();
  await refreshModel(); // If the server is down or wants another key, the microphone is never opened.
  const isForCommands = model.job === "commands";
  stopListening = await listen(isForCommands ? { transcribe: true } : {}, {
    onLevel: showLevel,
    onSpeech: (isActive) => ($("status").textContent = isActive ? "Hearing you…" : "Listening…"),
    onResult: isForCommands ? (result, sound) => showResult(views.command(result, "Microphone", sound)) : liveCall("Microphone"),
    onStop() {
      stopListening = undefined;
      showListening(false);
    },
  });
  showListening(true);
}

async function send(files) {
  clearErrors();
  // A large file would hide a refused key behind a broken upload. Any other fault is told with each file's name.
  await refreshModel().catch(() => {});
  if (model.reads_text) throw new Error("This model reads text, so it takes no recordings. Type a turn.");
  await addFiles(files, model);
}

async function write() {
  clearErrors();
  written ??= { id: (await fetchJson("conversations", { method: "POST" })).id, add: liveCall("Typed") };
  const turn = { speaker: $("speaker").value.trim() || null, text: $("text").value };
  try {
    const result = await fetchJson(`conversations/${written.id}/turns`, { body: JSON.stringify(turn) });
    const hasFindings = model.reasons?.length > 0 || model.checks?.length > 0;
    written.add({ ...result, text: turn.text }, null, hasFindings && (await fetchJson(`conversations/${written.id}`)));
  } catch (error) {
    if (error.status === 404) written = undefined;
    throw error;
  }
  $("text").value = "";
}

addEventListener("focus", () => refreshModel().catch(() => {}));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, async (event) => {
    event.preventDefault();
    document.documentElement.classList.toggle("dropping", type === "dragover");
    if (type === "drop" && model) await send(await droppedFiles(event.dataTransfer));
  });
}
$("write").onsubmit = () => unlessBusy($("write"), write);
$("choose").onclick = () => $("file").click();
$("file").onchange = async ({ target }) => {
  const files = [...target.files];
  target.value = "";
  await send(chosenFiles(files));
};
$("speakers").onchange = () => {
  clearErrors();
  return applySpeakers(model);
};
$("microphone").onclick = ({ detail: clicks }) => {
  if (clicks > 1) return; // A double click is one press.
  return stopListening ? stopListening() : unlessBusy($("microphone"), startListening);
};
refreshModel();
