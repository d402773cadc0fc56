// The results of files. Each recording has its card from the moment it is given, so no answer can take another's place.

import { $, button, element, text } from "./dom.js";
import { speakerOf } from "./files.js";
import { fetchJson } from "./server.js";
import { complain } from "./shell.js";
import { FileSound } from "./sound.js";
import * as views from "./views.js";

const RESULTS_KEPT = 100;
const USUAL_ROLES = ["agent", "caller"];

let uploads = []; // the newest first

export function showResult(card) {
  $("results").prepend(card);
  $("results").children[RESULTS_KEPT]?.remove();
  uploads = uploads.filter((upload) => upload.card.isConnected);
}

// A command, or a call in one file or several. A part is {name, file}, with a `speaker` and `pattern` if its name gives them.
class Upload {
  card = element("article");

  constructor(part) {
    this.parts = [part];
    showResult(this.card);
    uploads.unshift(this);
  }

  get name() {
    return this.parts.map(({ name }) => name).join(" + ");
  }

  get hasNamedSpeakers() {
    return this.parts.length > 1 && this.parts.every(({ pattern }) => pattern && pattern === this.parts[0].pattern);
  }

  #show(card) {
    this.card.replaceWith(card);
    this.card = card;
  }

  #showState(className, ...content) {
    this.#show(element("article", { className: `card ${className}` }, text("small", this.name), content));
  }

  // Drops the result, and any that is on its way. Gives the function that fetches a new one.
  reset(model) {
    this.request?.abort();
    const { signal } = (this.request = new AbortController());
    this.isMono = false;
    this.#showState("waiting", text("h2", "Working…"));
    return async () => {
      try {
        const card = await (model.job === "commands" ? this.#command(signal) : this.#call(model, signal));
        if (!signal.aborted) this.#show(card);
      } catch (error) {
        if (signal.aborted) return;
        const cause = error.message.replace(/^audio: /, "");
        this.#showState("failure", text("p", cause), button("Try again", () => analyse([this], model), "link"));
        complain(`${this.name}: ${cause}`);
      }
    };
  }

  get #sound() {
    return new FileSound(this.parts.map(({ file }) => file));
  }

  async #command(signal) {
    // What was heard shows why a command was not understood.
    const result = await fetchJson("predict", { query: { transcribe: true }, body: this.parts[0].file.slice(), signal });
    return views.command(result, this.name, this.#sound);
  }

  async #call(model, signal) {
    const files = this.parts.map(({ file }) => file);
    const speakers = this.hasNamedSpeakers ? this.parts.map(({ speaker }) => speaker).join() : $("speakers").value;
    const query = { sizes: files.map(({ size }) => size), ...(speakers && { speakers }) };
    const call = await fetchJson("page/call", { query, body: new Blob(files), signal });
    this.isMono = call.is_mono;
    if (model.reasons?.length) call.reason ??= "none that fits";
    const mono = call.is_mono && speakers && ["This recording is mono, or its channels sound alike, so the choice of channels does not apply."];
    const notes = [...(mono || []), ...call.warnings.map((warning) => warning.replace(/^(audio|The call)\b/, () => this.name))];
    const earlier = uploads[uploads.indexOf(this) + 1];
    const join = this.isMono && earlier?.isMono && button(`Join with ${earlier.name}, as the two sides of one call`, () => this.#join(earlier, model), "link");
    return views.conversation(model.acts, call, this.name, this.#sound, notes.map((note) => text("p", note, "note")), join).card;
  }

  #join(earlier, model) {
    if (!earlier.card.isConnected || earlier.parts.length > 1) throw new Error(`${earlier.parts[0].name} is part of another call now.`);
    this.parts.unshift(...earlier.parts);
    earlier.card.remove();
    uploads = uploads.filter((upload) => upload !== earlier);
    return analyse([this], model);
  }
}

async function analyse(some, model) {
  for (const fetchResult of some.map((upload) => upload.reset(model))) await fetchResult();
}

export function addFiles(files, model) {
  const roles = model.roles?.length > 1 ? model.roles : USUAL_ROLES;
  const changed = new Set();
  for (const file of files) {
    const part = { ...file, ...(model.job === "conversations" && speakerOf(file.name, roles)) };
    const isPartner = (other) => other.pattern === part.pattern && other.speaker !== part.speaker;
    const call = part.pattern && uploads.find(({ parts }) => parts.every(isPartner));
    call?.parts.push(part);
    changed.add(call ?? new Upload(part));
  }
  return analyse([...changed], model);
}

export function applySpeakers(model) {
  return analyse(uploads.filter((upload) => !upload.hasNamedSpeakers), model);
}
