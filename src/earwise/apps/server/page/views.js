// Results as elements. Labels and names only ever become text nodes.

import { drawWave } from "./sound.js";

const VALUES_SHOWN = 60;

export function element(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children.flat());
  return node;
}

const text = (tag, content, className = "") => element(tag, { className }, String(content));
const percent = (share) => `${Math.floor(100 * share)}%`;
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const shown = (value) => (value === "$context" ? "(here)" : value);

function colour(model, act) {
  const index = model.acts.indexOf(act);
  return { "--colour": index < 0 ? "#9a9eb5" : `hsl(${250 + 137.5 * index} 62% ${50 + 8 * (index % 3)}%)` };
}

function actPill(model, act, score) {
  const figure = score === undefined ? [] : text("small", percent(score));
  return element("span", { className: "pill act", style: colour(model, act) }, act, figure);
}

export function about(model) {
  if (model.job === "conversations") {
    return [text("h3", "Acts that it tells apart"), ...model.acts.map((act) => actPill(model, act))];
  }
  const pill = (value) => text("span", shown(value), "pill");
  const slots = Object.entries(model.slots).map(([name, { values, ranges, free_text }]) => {
    const more = values.length > VALUES_SHOWN ? [`and ${values.length - VALUES_SHOWN} more`] : [];
    const all = [...(free_text ? ["(any words)"] : []), ...ranges.map((range) => range.join(" to ")), ...values.slice(0, VALUES_SHOWN), ...more];
    return element("details", {}, text("summary", name), all.map(pill));
  });
  const every = Math.ceil(model.examples.length / 5);
  const examples = (keep) => element("ul", { className: "examples" }, model.examples.filter(keep).map((sentence) => text("li", sentence)));
  const more = element("details", {}, text("summary", "More"), examples((_, index) => index % every));
  return [
    model.examples.length ? [text("h3", "Try saying"), examples((_, index) => index % every === 0)] : [],
    every > 1 ? more : [],
    model.intents.length ? [text("h3", "Intents"), ...model.intents.map(pill)] : [],
    slots.length ? [text("h3", "Slots"), ...slots] : [],
  ].flat();
}

export function command(result, source, sound) {
  const title = result.understood ? (result.intent ?? "Understood") : "Not understood";
  const share = percent(result.confidence);
  const ring = element("div", { className: "confidence", title: "Confidence", style: { "--share": share } }, share);
  const slots = Object.entries(result.slots).map(([name, value]) => element("li", {}, text("small", name), text("b", shown(value))));
  const others = result.alternatives.map((alternative) => {
    const values = Object.entries(alternative.slots).map(([name, value]) => `${name}: ${shown(value)}`);
    return text("p", [percent(alternative.confidence), alternative.intent, ...values].filter(Boolean).join(" · "));
  });
  const canvas = element("canvas");
  Promise.resolve(sound.samples(result.start, result.end)).then((samples) => drawWave(canvas, samples));
  return element(
    "article",
    { className: `card command${result.understood ? "" : " rejected"}` },
    element("div", { className: "heading" }, element("div", {}, text("small", source), text("h2", title)), ring),
    result.text ? text("q", result.text, "heard") : [],
    element("ul", { className: "slots" }, slots),
    element("button", { className: "sound", title: "Play", onclick: () => sound.play(result.start, result.end) }, canvas),
    others.length ? element("details", {}, text("summary", "Closest other meanings"), others) : [],
  );
}

export function conversation(model, turns, source, sound) {
  const length = turns.reduce((most, turn) => Math.max(most, turn.end), 0);
  const lanes = new Map();
  const rows = turns.map((turn, index) => {
    const speaker = turn.speaker ?? "speech";
    const place = { left: `${(100 * turn.start) / length}%`, width: `${(100 * (turn.end - turn.start)) / length}%` };
    const title = turn.acts.join(", ") || "no act";
    const block = element("button", { title, tabIndex: -1, style: { ...place, ...colour(model, turn.acts[0]) } });
    const acts = turn.acts.length ? turn.acts.map((act) => actPill(model, act, turn.scores[act])) : text("small", title);
    const said = element("div", {}, turn.text ? text("div", turn.text) : [], acts);
    const row = element("button", {}, text("small", sound ? clock(turn.start) : index + 1), text("span", speaker), said);
    const mark = (isPlaying) => [block, row].forEach((node) => node.classList.toggle("playing", isPlaying));
    block.onclick = row.onclick = () => {
      row.scrollIntoView({ block: "nearest" });
      sound?.play(turn.start, turn.end, () => mark(false));
      mark(Boolean(sound));
    };
    if (!lanes.has(speaker)) lanes.set(speaker, element("div"));
    lanes.get(speaker).append(block);
    return row;
  });
  const timeline = element(
    "div",
    { className: "timeline", hidden: !sound || !turns.length },
    Array.from(lanes, ([speaker, lane]) => element("div", { className: "lane" }, text("small", speaker), lane)),
    element("div", { className: "axis" }, [0, 1, 2, 3, 4].map((step) => text("small", clock((length * step) / 4)))),
  );
  const count = turns.length === 1 ? "1 turn" : `${turns.length} turns`;
  const title = text("h2", turns.length ? count : "No speech");
  return element("article", { className: "card" }, text("small", source), title, timeline, element("div", { className: "turns" }, rows));
}
