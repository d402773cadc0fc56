// Makes elements. Users' labels, names and words only ever become text nodes.

export const $ = (id) => document.getElementById(id);

// Children may be nested in arrays, and those that are null, undefined, false or "" are left out.
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

export function element(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  return fill(node, children);
}

export const text = (tag, content, className = "") => element(tag, { className, dir: "auto" }, String(content));

export const button = (content, onclick, className = "") => element("button", { type: "button", className, onclick }, content);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The control stays enabled meanwhile, because a disabled one loses the keyboard's focus.
export async function unlessBusy(control, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = true;
  await action().finally(() => (control.ariaBusy = false));
}
