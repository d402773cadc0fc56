// Calls to the server. The key lives only as long as the page.

let key = "";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export function useKey(text) {
  key = text.trim();
}

export async function call(path, body) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(`v1/${path}`, { method: body === undefined ? "GET" : "POST", headers, body });
  const answer = await reply.json();
  if (!reply.ok) throw new Refusal(reply.status, answer.detail);
  return answer;
}

export function openStream(options) {
  const url = new URL(`v1/stream?${new URLSearchParams(options)}`, location.href.replace(/^http/, "ws"));
  const hex = Array.from(new TextEncoder().encode(key), (byte) => byte.toString(16).padStart(2, "0")).join("");
  return new WebSocket(url, key ? ["earwise", `key.${hex}`] : ["earwise"]);
}
