// The page for labelling a table. It moves on only once the server has the label on disk.

import { $, button, counted, element, fill, text, unlessBusy } from "./dom.js";
import { actsEditor, datalist, describe, meaningEditor } from "./editors.js";
import { fetchJson, request } from "./server.js";
import { clearErrors } from "./shell.js";
import { serverSound, stopPlaying, togglePlaying } from "./sound.js";
import { clock, Turns } from "./views.js";

const [CHANGED_ELSEWHERE, GONE] = [409, 410];

const passed = new Set(); // the ids that were skipped or reviewed
const visited = []; // the ids to go back to
let table, shown, editor, isUntouched;

// A key that is pressed during a save does nothing, because it would label a row that nobody has seen.
const command = (action) => (...values) =>
  unlessBusy($("item"), async () => {
    clearErrors();
    await action(...values);
  });

const isReviewing = () => $("queue").value === "labelled";
const fetchItem = (id, may_predict = false) => fetchJson("item", { query: { id, may_predict } });
const fetchNext = () => fetchJson("next", { body: JSON.stringify({ queue: $("queue").value, passed: [...passed] }) });

function play() {
  if (shown.item?.has_sound) togglePlaying(serverSound, shown.item, [$("play")]);
}

function moveTo(reply) {
  if (shown?.item) visited.push(shown.item.id);
  show(reply);
}

async function store(label) {
  const { item } = shown;
  try {
    await request("label", { method: "PUT", body: JSON.stringify({ id: item.id, label, seen: item.label }) });
  } catch (error) {
    fill($("saved"), "Not saved.");
    if (error.status === CHANGED_ELSEWHERE) show(await fetchItem(item.id));
    if (error.status === GONE) show(await fetchNext());
    throw error;
  }
  item.label = label;
  fill($("saved"), `Saved, ${nameOf(item)}: `, text("bdi", label ? describe(label) : "unlabelled"));
}

const save = command(async (label) => {
  await store(label);
  if (isReviewing()) passed.add(shown.item.id);
  moveTo(await fetchNext());
});

const unlabel = command(async () => {
  if (!shown.item?.label) return;
  await store(null);
  show(await fetchItem(shown.item.id));
});

const skip = command(async () => {
  if (shown.item) passed.add(shown.item.id);
  moveTo(await fetchNext());
});

const goBack = command(async () => {
  if (!visited.length) return;
  const id = visited.pop();
  passed.delete(id);
  show(await fetchItem(id));
});

const goTo = command(async (id) => moveTo(await fetchItem(id)));

const restart = command(async () => {
  passed.clear();
  moveTo(await fetchNext());
});

function goAlongCall(step) {
  const { context = [], id } = shown.item ?? {};
  const turn = context[context.findIndex((other) => other.id === id) + step];
  return turn && goTo(turn.id);
}

function confirm() {
  const label = editor?.draft();
  return label ? save(label) : fill($("saved"), "Choose a label first.");
}

const nameOf = (item) => (table.kind === "turns" ? `${item.title}, turn ${item.number}` : item.title);

function showProgress({ rows, labelled, groups, ranked_groups, failures, first_failure }) {
  const [row, group] = table.kind === "turns" ? ["turn", "call"] : ["clip", "clip"];
  const heard = `${ranked_groups.toLocaleString("en")} of ${counted(groups, group)}`;
  Object.assign($("bar"), { max: rows, value: labelled });
  fill(
    $("progress"),
    text("p", `${labelled.toLocaleString("en")} of ${counted(rows, row)} labelled`),
    !table.model && element("p", {}, "For suggestions, start with ", text("kbd", "--model")),
    table.model && ranked_groups < groups && text("p", `The model has heard ${heard} so far, and the least sure are of those.`, "note"),
    failures > 0 && text("p", `No suggestions for ${counted(failures, group)}. ${first_failure}`, "note"),
    table.kind === "clips" && labelled > 0 && labelled < rows && element("p", {}, "To train before all are labelled, use ", text("kbd", "--export")),
  );
}

function showContext({ item, names }) {
  if (table.kind !== "turns" || !item) return fill($("context"));
  const turns = new Turns(names, serverSound, ({ id }) => (id === item.id ? play() : goTo(id)));
  const rows = item.context.map((turn) => turns.add({ ...turn, acts: turn.label?.acts }));
  const position = item.context.findIndex(({ id }) => id === item.id);
  rows[position].ariaCurrent = true;
  fill($("context"), element("article", { className: "card" }, text("h3", "The call, as labelled so far"), turns.timeline, turns.list));
  turns.list.scrollTop = rows[Math.max(position - 2, 0)].offsetTop;
}

function itemView({ item }, player) {
  const suggested = item.suggestion && `Suggested, and not yet a label: ${describe(item.suggestion.label)}`;
  const controls = [["Back", goBack], ["Skip", skip], ...(item.label ? [["Unlabel", unlabel]] : [])];
  return [
    text("small", [nameOf(item), item.speaker, item.start !== null && clock(item.start)].filter(Boolean).join(" · ")),
    element("div", { className: "said" }, item.has_sound && player, item.text ? text("h2", item.text) : text("h2", "No text", "absent")),
    item.notes && text("p", `Notes: ${item.notes}`),
    item.problem && text("p", item.problem, "note"),
    item.label && text("p", `Labelled: ${describe(item.label)}`, "state passed"),
    (suggested || !item.label) && text("p", suggested ?? "Unlabelled", "state"),
    editor.node,
    element("div", { className: "controls" }, element("button", { className: "primary" }, "Confirm"), controls.map((control) => button(...control, "secondary"))),
  ];
}

function endView({ progress }) {
  const left = isReviewing() ? progress.labelled : progress.rows - progress.labelled;
  const title = isReviewing() ? "Nothing is left to review" : left ? "Only skipped rows are left" : "Every row is labelled";
  const again = button(left ? "Go through them again" : "Look for new rows", restart, "primary");
  return [text("h2", title), element("div", { className: "controls" }, again, button("Back", goBack, "secondary"))];
}

function draw(reply, player) {
  shown = reply;
  editor = reply.item && (table.kind === "turns" ? actsEditor : meaningEditor)(reply, table, save);
  fill($("item"), reply.item ? itemView(reply, player) : endView(reply)).classList.toggle("labelled", Boolean(reply.item?.label));
  showProgress(reply.progress);
  showContext(reply);
  $("item").focus({ preventScroll: true });
}

function show(reply) {
  const { item } = reply;
  const player = Object.assign(button("", play), { id: "play", ariaLabel: "Play or stop" });
  stopPlaying();
  draw(reply, player);
  $("item").firstChild.scrollIntoView({ block: "nearest" });
  isUntouched = true;
  if ($("autoplay").checked && !item?.problem) play();
  if (!table.model || !item || item.suggestion || item.problem) return;
  // The model has not reached this row yet. Its suggestion must not replace what the user has begun.
  fetchItem(item.id, true).then((later) => shown === reply && isUntouched && draw(later, player), () => {});
}

// Digits go by their place on the keyboard, so that Shift and the layout do not change them.
function keyOf({ key, code }) {
  return /^(?:Digit|Numpad)(\d)$/.exec(code)?.[1] ?? (/^[a-z]$/i.test(key) ? key : (/^Key(.)$/.exec(code)?.[1] ?? "")).toLowerCase();
}

const SHORTCUTS = {
  Enter: confirm,
  " ": play,
  ArrowRight: skip,
  ArrowLeft: goBack,
  ArrowUp: () => goAlongCall(-1),
  ArrowDown: () => goAlongCall(1),
  Delete: unlabel,
  ".": () => $("item").querySelector("input")?.focus(),
};

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!shown || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("select, input:not([type=checkbox])")) return key === "Escape" && $("item").focus();
  if (target.matches("button, input") && (key === "Enter" || key === " ")) return;
  const action = SHORTCUTS[key] ?? editor?.actions[keyOf(event)];
  if (!action) return;
  event.preventDefault();
  if (event.repeat) return; // A key that is held would label row after row.
  isUntouched &&= action === play;
  action(event.shiftKey);
});
// The second click of a double click would land on the next row.
$("item").addEventListener("click", (event) => {
  isUntouched &&= event.target.id === "play";
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
// After a click on a control, Enter and Space must again confirm and play.
addEventListener("click", ({ target, detail: clicks }) => {
  if (clicks && target.closest("main :is(button, [type=checkbox])") && !document.activeElement.matches("#item input")) $("item").focus({ preventScroll: true });
});
addEventListener("beforeunload", (event) => $("item").ariaBusy === "true" && shown && event.preventDefault());
$("item").oninput = () => (isUntouched = false);
$("item").onsubmit = confirm;
$("queue").onchange = restart;

async function start() {
  table = await fetchJson("table");
  const keys = [
    ["Enter", "Confirm what is marked"],
    ["1, 2, a…", table.kind === "turns" ? "Label with that act alone" : "Choose that meaning or intent"],
    ...(table.kind === "turns" ? [["Shift+1", "Mark or unmark an act"], ["↑ ↓", "Move along the call"]] : []),
    [".", "Type a label"],
    ["Space", "Play or stop"],
    ["← →", "Go back, or skip"],
    ["Delete", "Take the label away"],
  ];
  fill($("keys"), keys.map(([key, effect]) => [element("dt", {}, text("kbd", key)), text("dd", effect)]));
  document.body.append(...Object.values(table.slots ?? {}).map((values, index) => datalist(`values-${index}`, values)));
  if (!table.model) $("queue").options[0].remove();
  fill($("name"), table.name).hidden = document.querySelector("main").hidden = false;
  await restart();
}

start();
