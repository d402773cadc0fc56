// The controls that make up a label: acts for a turn, or a meaning for a clip.
//
// An editor has its `node`, the `draft()` that Enter would confirm, and `actions` by key. It starts from the
// row's label, or else from the model's suggestion, and only `save` makes that a label.

import { button, element, text } from "./dom.js";
import { actPill, meaning, percent } from "./views.js";

const KEYS = [..."123456789abcdefghijklmnopqrstuvwxyz"];
const NONE_KEY = "0";
const MEANING_KEYS = 4; // These are kept for a model's closest meanings, so that an intent's key never moves.
const NOT_A_COMMAND = "not-a-command";

const choice = (key, content, onclick) => button([key && text("kbd", key), content], onclick, "choice");
const sameName = (a, b) => a.toLowerCase().replace(/[-_]/g, " ") === b.toLowerCase().replace(/[-_]/g, " ");

export const describe = ({ acts = [], intent, slots = {} }) => meaning({ intent, slots }) || acts.join(", ") || "no act";

export function actsEditor({ item, names }, table, save) {
  const start = item.label ?? item.suggestion?.label;
  const chosen = new Set(start?.acts.map((act) => names.find((name) => sameName(name, act)) ?? act));
  const scores = Object.entries(item.suggestion?.scores ?? {});
  const actions = { [NONE_KEY]: () => save({ acts: [] }) };
  let isTouched = false;
  const none = choice(NONE_KEY, "No act", actions[NONE_KEY]);
  const markNone = () => (none.ariaPressed = Boolean(start) && !chosen.size);
  markNone();
  const choices = names.map((act, index) => {
    const score = scores.find(([name]) => sameName(name, act))?.[1];
    const control = choice(KEYS[index], actPill(names, act, score), toggle);
    control.ariaPressed = chosen.has(act);
    function toggle() {
      isTouched = true;
      if (!chosen.delete(act)) chosen.add(act);
      control.ariaPressed = chosen.has(act);
      markNone();
    }
    actions[KEYS[index]] = (withShift) => (withShift ? toggle() : save({ acts: [act] }));
    return control;
  });
  const added = element("input", { id: "typed", dir: "auto", placeholder: "A new act", ariaLabel: "A new act", autocomplete: "off" });
  return {
    node: [element("div", { className: "choices" }, choices, none), added],
    actions,
    draft() {
      const typed = added.value.trim();
      // A typed act takes the place of a suggestion that the user has not taken up.
      if (typed) return { acts: [...(isTouched || item.label ? chosen : []), typed] };
      return start || chosen.size ? { acts: [...chosen] } : null;
    },
  };
}

export function meaningEditor({ item, names }, table, save) {
  const start = item.label ?? item.suggestion?.label;
  const intent = element("input", { id: "typed", dir: "auto", value: start?.intent ?? "", autocomplete: "off" });
  intent.setAttribute("list", "intents");
  const slots = Object.keys(table.slots).map((name, index) => {
    const input = element("input", { dir: "auto", value: start?.slots[name] ?? item.cells[name], autocomplete: "off" });
    input.setAttribute("list", `values-${index}`);
    return [name, input];
  });
  function draft() {
    const label = { intent: intent.value.trim(), slots: Object.fromEntries(slots.map(([name, { value }]) => [name, value.trim()])) };
    return (table.has_intents ? label.intent : slots.some(([, { value }]) => value.trim())) ? label : null;
  }
  const actions = {};
  function offer(key, content, action, isChosen) {
    actions[key] = action;
    return Object.assign(choice(key, content, action), { ariaPressed: isChosen });
  }
  const meanings = (item.suggestion?.meanings ?? []).slice(0, MEANING_KEYS).map(([label, confidence], index) => {
    const isChosen = Boolean(start) && describe(label) === describe(start);
    return offer(KEYS[index], [text("bdi", meaning(label)), text("small", percent(confidence))], () => save(label), isChosen);
  });
  // An intent is not saved before its slots are checked, since they may be empty, or guessed for another intent.
  const chooseIntent = (name) => () => {
    intent.value = name;
    if (!slots.length) return save(draft());
    const [, input] = slots.find(([, { value }]) => value) ?? slots[0];
    input.select();
    input.focus();
  };
  const intents = table.has_intents && [
    names.map((name, index) => offer(KEYS[index + (table.model ? MEANING_KEYS : 0)], text("bdi", name), chooseIntent(name), false)),
    offer(NONE_KEY, "Not a command", () => save({ intent: NOT_A_COMMAND }), start?.intent === NOT_A_COMMAND),
  ];
  const field = ([name, input]) => element("label", {}, text("bdi", name), input);
  return {
    node: [
      element("div", { className: "choices stacked" }, meanings),
      element("div", { className: "choices" }, intents),
      element("div", { className: "fields" }, table.has_intents && field(["intent", intent]), slots.map(field)),
      datalist("intents", names),
    ],
    actions,
    draft,
  };
}

export function datalist(id, values) {
  return element("datalist", { id }, values.map((value) => new Option(value)));
}
