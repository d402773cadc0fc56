// What every page has: errors that stay in sight, and the form that asks for the server's key.

import { button, element, fill, text } from "./dom.js";

const errors = element("div", { id: "error", role: "alert", hidden: true });
const secret = element("input", { id: "secret", type: "password", autocomplete: "current-password", required: true });
const keyForm = element(
  "form",
  { id: "key", className: "card", hidden: true },
  element("label", { htmlFor: "secret" }, "This server needs its key."),
  secret,
  element("button", { className: "primary" }, "Open"),
);
const messages = new Set();
let typedKey;

export function complain(message) {
  messages.add(message);
  fill(errors, element("div", {}, [...messages].map((line) => text("p", line))), button("Close", clearErrors, "link"));
  errors.hidden = false;
}

export function clearErrors() {
  messages.clear();
  errors.hidden = true;
}

// All requests that wait for the key share one question.
export function askForKey(hasTriedOne) {
  if (typedKey) return typedKey;
  if (hasTriedOne) complain(keyForm.hidden ? "The server has another key now." : "That is not the key.");
  keyForm.hidden = false;
  secret.select();
  secret.focus();
  typedKey = new Promise((resolve) => {
    keyForm.onsubmit = () => {
      typedKey = undefined;
      clearErrors();
      resolve(secret.value.trim());
    };
  });
  return typedKey;
}

export function hideKeyForm() {
  if (typedKey || keyForm.hidden) return;
  keyForm.hidden = true;
  secret.value = "";
}

document.querySelector("header").after(errors, keyForm);
addEventListener("submit", (event) => event.preventDefault());
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") complain(event.reason.message);
});
