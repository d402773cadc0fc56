// Calls to the server. The key lives only as long as the page.

import { askForKey, hideKeyForm } from "./shell.js";

const QUOTED_CHARACTERS = 120;
const PROXY_ADVICE = {
  413: "Raise its limit on the size of a request.",
  502: "Is Earwise still running behind it?",
  504: "Raise its time limit.",
};

let key = "";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

const keyBytes = () => [...new TextEncoder().encode(key)];
const isJson = (reply) => reply.headers.get("Content-Type")?.startsWith("application/json");

// Earwise refuses in JSON, so anything else comes from something between it and the browser.
async function refusal(reply) {
  const body = await reply.text();
  try {
    const { detail } = JSON.parse(body);
    if (typeof detail === "string") return new Refusal(reply.status, detail);
  } catch {}
  const title = /<title>([^<]*)/i.exec(body)?.[1] ?? body.replace(/<[^>]*>/g, " ");
  const quoted = title.replace(/\s+/g, " ").trim().slice(0, QUOTED_CHARACTERS) || reply.statusText;
  return new Refusal(reply.status, `The server or its proxy answered with status ${reply.status}: “${quoted}”. ${PROXY_ADVICE[reply.status] ?? ""}`);
}

function unreachable(error, hasFile) {
  if (error.name === "AbortError") throw error;
  const other = hasFile ? ", or the file is too large or has moved" : "";
  throw new Error(`The server cannot be reached${other}. Check that it is running, and try again.`);
}

// A request that needs another key waits for the user to type it, and is then sent again.
export async function request(path, { query, body, method = body === undefined ? "GET" : "POST", signal } = {}) {
  const url = `v1/${path}${query ? `?${new URLSearchParams(query)}` : ""}`;
  for (;;) {
    // A header holds bytes, one for each character.
    const [sentKey, headers] = [key, key ? { "X-API-Key": String.fromCharCode(...keyBytes()) } : {}];
    const reply = await fetch(url, { method, headers, body, signal }).catch((error) => unreachable(error, body instanceof Blob));
    if (reply.status === 401 && isJson(reply)) {
      if (sentKey === key) key = await askForKey(Boolean(key));
      continue;
    }
    hideKeyForm();
    if (!reply.ok || reply.headers.get("Content-Type")?.startsWith("text/html")) throw await refusal(reply);
    return reply;
  }
}

export const fetchJson = async (path, options) => (await request(path, options)).json();

export const fetchBlob = async (path, options) => (await request(path, options)).blob();

export function openStream(options) {
  const url = new URL(`v1/stream?${new URLSearchParams(options)}`, location.href.replace(/^http/, "ws"));
  const hex = keyBytes().map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return new WebSocket(url, key ? ["earwise", `key.${hex}`] : ["earwise"]);
}
