// Joins the controls to the server and the views.

import { call, openStream, Refusal, useKey } from "./server.js";
import { drawBars, FileSound, LiveSound, openMicrophone, peak } from "./sound.js";
import * as views from "./views.js";

const COMMANDS_KEPT = 20;

const $ = (id) => document.getElementById(id);
const levels = [];
let model, stopListening, written;

function complain(message) {
  $("error").textContent = message ?? "";
  $("error").hidden = !message;
}

function showStatus(message = "Press and speak") {
  $("status").textContent = message;
}

// What was heard shows why a command was not understood.
const commandOptions = () => (model.job === "commands" ? { transcribe: true } : {});

// An edit to the model's file, or new lists, change what it can be asked.
async function refreshAbout() {
  if (model?.job !== "commands") return;
  const newest = await call("model").catch(() => model);
  if (JSON.stringify(newest) === JSON.stringify(model)) return;
  model = newest;
  $("about").replaceChildren(...views.about(model));
}

function showCommand(result, source, sound) {
  $("results").prepend(views.command(result, source, sound));
  $("results").children[COMMANDS_KEPT]?.remove();
}

function showCall(turns, source, sound) {
  $("results").replaceChildren(views.conversation(model, turns, source, sound));
  if (!(sound instanceof FileSound)) document.querySelector(".turns").scrollTop = 1e9;
}

function showLevel(level) {
  levels.splice(0, levels.push(level) - 200);
  drawBars($("meter"), (count) => [...Array(count).fill(0), ...levels].slice(-count));
}

async function start() {
  try {
    model = await call("model");
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) throw error;
    complain($("key").hidden ? null : "That is not the key.");
    $("key").hidden = false;
    return;
  }
  complain(null);
  const roles = model.roles ?? [];
  const orders = roles.length === 2 ? [roles, roles.toReversed()] : [];
  $("speakers").append(new Option("unknown", ""), ...orders.map((order) => new Option(order.join(", "))));
  $("roles").append(...roles.map((role) => new Option(role)));
  $("model").textContent = model.name;
  $("about").append(...views.about(model));
  $("channels").hidden = !orders.length;
  $("speak").hidden = Boolean(model.reads_text);
  $("write").hidden = !model.reads_text;
  $("key").hidden = true;
  $("model").hidden = document.querySelector("main").hidden = false;
  showLevel(0);
}

async function send(file) {
  complain(null);
  showStatus("Working…");
  try {
    const options = $("speakers").value ? { speakers: $("speakers").value } : commandOptions();
    const result = await call(`predict?${new URLSearchParams(options)}`, file.slice());
    if (result.turns) showCall(result.turns, file.name, new FileSound(file));
    else showCommand(result, file.name, new FileSound(file));
  } finally {
    showStatus(stopListening && "Listening…");
  }
}

async function listen() {
  complain(null);
  const microphone = await openMicrophone((chunk) => {
    if (socket.readyState !== WebSocket.OPEN) return;
    socket.send(chunk);
    sound.add(chunk);
    showLevel(Math.sqrt(peak(chunk) / 32768));
  });
  const socket = openStream({ sample_rate: microphone.sampleRate, ...commandOptions() });
  const [sound, turns] = [new LiveSound(microphone.sampleRate), []];
  const handlers = {
    ready: microphone.start,
    speech: ({ active }) => showStatus(active ? "Hearing you…" : "Listening…"),
    result(result) {
      if (model.job === "commands") return showCommand(result, "Microphone", sound);
      turns.push(result);
      showCall(turns, "Microphone", sound);
    },
    done: () => socket.close(),
    error: ({ detail }) => complain(detail),
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    handlers[message.type](message);
  };
  socket.onclose = ({ wasClean }) => {
    if (!wasClean) complain("The connection to the server was lost.");
    microphone.close();
    stopListening = undefined;
    $("microphone").ariaPressed = "false";
    levels.length = 0;
    showLevel(0);
    showStatus();
  };
  stopListening = () => {
    microphone.close();
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "flush" }));
    else socket.close();
  };
  $("microphone").ariaPressed = "true";
  showStatus("Listening…");
}

async function write() {
  complain(null);
  written ??= { id: (await call("conversations", "")).id, turns: [] };
  const turn = { speaker: $("speaker").value.trim() || null, text: $("text").value };
  try {
    written.turns.push({ ...(await call(`conversations/${written.id}/turns`, JSON.stringify(turn))), ...turn });
  } catch (error) {
    if (error.status === 404) written = undefined;
    throw error;
  }
  $("text").value = "";
  showCall(written.turns, "Typed");
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason.message);
});
addEventListener("focus", refreshAbout);
addEventListener("submit", (event) => event.preventDefault());
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, async (event) => {
    event.preventDefault();
    document.documentElement.classList.toggle("dropping", type === "dragover");
    if (type === "drop" && model) for (const file of [...event.dataTransfer.files]) await send(file);
  });
}
$("key").onsubmit = () => {
  useKey($("secret").value);
  start();
};
$("write").onsubmit = write;
$("choose").onclick = () => $("file").click();
$("file").onchange = async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) await send(file);
};
$("microphone").onclick = async ({ currentTarget: button }) => {
  if (stopListening) return stopListening();
  button.disabled = true; // while the browser asks for permission
  await listen().finally(() => (button.disabled = false));
};
start();
