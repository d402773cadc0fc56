// Commands and calls as elements, for every page.

import { button, counted, element, fill, text } from "./dom.js";
import { drawWave, stopPlaying, togglePlaying } from "./sound.js";

const VALUES_SHOWN = 60;
const EXAMPLES_SHOWN = 5;
const NO_ACT_COLOUR = "#9a9eb5";

export const percent = (share) => `${Math.floor(100 * share)}%`;
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const shown = (value) => (value === "$context" ? "(here)" : value);
const pill = (value) => text("span", shown(value), "pill");

// `acts` are all that are known, and an act's place among them gives its colour.
function colour(acts, act) {
  const index = acts.indexOf(act);
  return index < 0 ? NO_ACT_COLOUR : `hsl(${250 + 137.5 * index} 62% ${50 + 8 * (index % 3)}%)`;
}

export function actPill(acts, act, score) {
  const figure = typeof score === "number" && text("small", percent(score));
  return element("span", { className: "pill act", style: { "--colour": colour(acts, act) } }, text("bdi", act), figure);
}

function valuePills(values) {
  const rest = values.slice(VALUES_SHOWN);
  const more = button(`and ${rest.length} more`, () => {
    const opened = element("span", { tabIndex: -1 }, rest.map(pill));
    more.replaceWith(opened);
    opened.focus({ preventScroll: true });
  }, "pill link");
  return [values.slice(0, VALUES_SHOWN).map(pill), rest.length > 0 && more];
}

export function about(model) {
  if (model.job === "conversations") {
    const section = (title, names) => names?.length > 0 && [text("h3", title), names.map(pill)];
    const acts = model.acts.map((act) => actPill(model.acts, act));
    return [text("h3", "Acts that it tells apart"), acts, section("Reasons for a call", model.reasons), section("Checks", model.checks)];
  }
  const slots = Object.entries(model.slots).map(([name, { values, ranges, free_text }]) => {
    const others = [...(free_text ? ["(any words)"] : []), ...ranges.map((range) => range.join(" to "))];
    return element("details", {}, text("summary", name), others.map(pill), valuePills(values));
  });
  const every = Math.ceil(model.examples.length / EXAMPLES_SHOWN);
  const examples = (keep) => element("ul", { className: "examples" }, model.examples.filter(keep).map((sentence) => text("li", sentence)));
  return [
    model.examples.length > 0 && [text("h3", "Try saying"), examples((_, index) => index % every === 0)],
    every > 1 && element("details", {}, text("summary", "More"), examples((_, index) => index % every)),
    model.intents.length > 0 && [text("h3", "Intents"), model.intents.map(pill)],
    slots.length > 0 && [text("h3", "Slots"), slots],
  ];
}

export function meaning({ intent, slots }) {
  const values = Object.entries(slots).filter(([name, value]) => value !== "" && !name.startsWith("$"));
  return [intent, ...values.map(([name, value]) => `${name}: ${shown(value)}`)].filter(Boolean).join(" · ");
}

export function command(result, source, sound) {
  const title = result.understood ? (result.intent ?? "Understood") : "Not understood";
  const share = percent(result.confidence);
  const ring = element("div", { className: "confidence", title: "Confidence", style: { "--share": share } }, share);
  const slots = Object.entries(result.slots).map(([name, value]) => element("li", {}, text("small", name), text("b", shown(value))));
  const others = result.alternatives.map((alternative) => text("p", `${percent(alternative.confidence)} · ${meaning(alternative)}`));
  const canvas = element("canvas");
  const player = element("button", { className: "sound", title: "Play or stop", onclick: () => togglePlaying(sound, result, [player]) }, canvas);
  // A sound that cannot be drawn is a flat line. Playing it says what is wrong.
  sound.samples(result).catch(() => []).then((samples) => drawWave(canvas, samples));
  return element(
    "article",
    { className: `card command${result.understood ? "" : " rejected"}` },
    element("div", { className: "heading" }, element("div", {}, text("small", source), text("h2", title)), ring),
    result.text && text("q", result.text, "heard"),
    element("ul", { className: "slots" }, slots),
    player,
    others.length > 0 && element("details", {}, text("summary", "Closest other meanings"), others),
  );
}

// A call's reason, checks and times, as far as it has them.
export function callFacts({ reason, checks = {}, times }) {
  const check = ([name, isPassed]) => text("span", `${isPassed ? "✓" : "✗"} ${name}${isPassed ? "" : ": failed"}`, `pill ${isPassed ? "passed" : "failed"}`);
  const talk = Object.entries(times?.speakers ?? {}).map(([speaker, { talk }]) => [`${speaker} talks`, talk]);
  const durations = times ? [["Length", times.duration], ...talk, ["Hold", times.hold], ["Silence", times.silence]] : [];
  return [
    element("div", { className: "facts" }, reason && text("span", `Reason: ${reason}`, "pill reason"), Object.entries(checks).map(check)),
    element("ul", { className: "slots times" }, durations.map(([name, seconds]) => element("li", {}, text("small", name), text("b", clock(seconds))))),
  ];
}

// The timeline and the list of a call's turns. A turn whose `acts` are null is unlabelled.
// A click on a turn plays or stops it, unless `onPick` is given.
export class Turns {
  #lanes = new Map();
  #length = 0;
  #players = [];
  #axis = element("div", { className: "axis" });
  timeline = element("div", { className: "timeline", hidden: true }, this.#axis);
  list = element("div", { className: "turns" });

  constructor(acts, sound, onPick) {
    Object.assign(this, { acts, sound, onPick });
  }

  // Gives the turn's row. Its `parts`, if it has them, are its text as [words, whether a search found them].
  add(turn) {
    const speaker = turn.speaker ?? "speech";
    const parts = turn.parts?.map(([words, isFound]) => (isFound ? element("mark", {}, words) : words));
    const said = turn.text && element("div", { dir: "auto" }, parts ?? turn.text);
    const noActs = turn.acts ? "no act" : "unlabelled";
    const acts = turn.acts?.length ? turn.acts.map((act) => actPill(this.acts, act, turn.scores?.[act])) : text("small", noActs);
    const time = text("small", typeof turn.start === "number" ? clock(turn.start) : (turn.number ?? this.list.children.length + 1));
    const row = element("button", { className: turn.is_hit ? "hit" : "" }, time, text("span", speaker), element("div", {}, said, acts));
    const controls = [row];
    if (typeof turn.start === "number" && turn.end) controls.push(this.#addBlock(turn, speaker, turn.acts?.join(", ") || noActs));
    const hasSound = this.sound && turn.has_sound !== false;
    const play = () => {
      this.reveal(row);
      return hasSound && togglePlaying(this.sound, turn, controls);
    };
    for (const control of controls) control.onclick = this.onPick ? () => this.onPick(turn) : play;
    if (hasSound) this.#players.push(play);
    this.list.append(row);
    return row;
  }

  // Scrolls the list, and not the page.
  reveal(row) {
    const [top, bottom] = [row.offsetTop, row.offsetTop + row.offsetHeight - this.list.clientHeight];
    this.list.scrollTop = Math.min(Math.max(this.list.scrollTop, bottom), top);
  }

  // A button that plays one turn after another, if any has a sound.
  playAllButton() {
    const control = button("Play all turns", async () => {
      const wasPlaying = control.ariaPressed === "true";
      stopPlaying();
      if (wasPlaying) return;
      Object.assign(control, { ariaPressed: true, textContent: "Stop" });
      try {
        for (const play of this.#players) if (!(await play())) break;
      } finally {
        Object.assign(control, { ariaPressed: false, textContent: "Play all turns" });
      }
    }, "link play-all");
    return this.#players.length > 1 && control;
  }

  #addBlock(turn, speaker, title) {
    const colours = (turn.acts?.length ? turn.acts : [null]).map((act) => colour(this.acts, act));
    const stripes = colours.map((stripe, index) => `${stripe} 0 ${(100 * (index + 1)) / colours.length}%`);
    const style = { "--start": turn.start, "--end": turn.end, background: `linear-gradient(${stripes})` };
    const block = element("button", { title, tabIndex: -1, style, className: turn.acts ? "" : "unlabelled" });
    if (!this.#lanes.has(speaker)) {
      this.#lanes.set(speaker, element("div"));
      this.#axis.before(element("div", { className: "lane" }, text("small", speaker), this.#lanes.get(speaker)));
    }
    this.#lanes.get(speaker).append(block);
    this.#length = Math.max(this.#length, turn.end);
    fill(this.#axis, [0, 1, 2, 3, 4].map((step) => text("small", clock((this.#length * step) / 4))));
    this.timeline.style.setProperty("--length", this.#length);
    this.timeline.hidden = false;
    return block;
  }
}

// Gives the card, and a function that adds a turn to it as a live call goes on, with any new reason and checks.
export function conversation(acts, call, source, sound, ...notes) {
  const [turns, title] = [new Turns(acts, sound), text("h2", "No speech")];
  const facts = element("div", {}, callFacts(call));
  function add(turn) {
    const row = turns.add(turn);
    title.textContent = counted(turns.list.children.length, "turn");
    return row;
  }
  call.turns.forEach(add);
  return {
    card: element("article", { className: "card call" }, text("small", source), title, notes, facts, turns.timeline, turns.playAllButton(), turns.list),
    add(turn, findings) {
      turns.reveal(add(turn));
      if (findings) fill(facts, callFacts(findings));
    },
  };
}
