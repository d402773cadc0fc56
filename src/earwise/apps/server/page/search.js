// The page for searching an archive of calls.

import { $, button, counted, element, fill, text } from "./dom.js";
import { fetchJson } from "./server.js";
import { clearErrors } from "./shell.js";
import { serverSound } from "./sound.js";
import { callFacts, conversation, Turns } from "./views.js";

const fields = $("query").elements;
let archive, request, shownQuery;

function showArchive(newest) {
  if (JSON.stringify(newest) === JSON.stringify(archive)) return;
  archive = newest;
  const offer = (select, counts, ...others) => {
    const chosen = select.value;
    const options = counts.map(([name, count]) => new Option(`${name} (${count.toLocaleString("en")})`, name));
    fill(select, others.map(([label, value]) => new Option(label, value)), options).value = chosen;
    select.parentElement.hidden = !counts.length;
  };
  offer(fields.act, archive.acts, ["Any", ""]);
  offer(fields.speaker, archive.speakers, ["Anyone", ""]);
  offer(fields.reason, archive.reasons, ["Any", ""], ["No reason", "none"]);
  offer(fields.failed, archive.failures, ["Passed or failed", ""], ["Any check", "any"]);
  fields.words.disabled = !archive.has_text;
  fields.words.placeholder = archive.has_text ? 'Words, "a phrase", cancel*' : "No text: predict with --transcribe";
  fill($("name"), archive.name).hidden = document.querySelector("main").hidden = false;
}

function hitCard(call, query) {
  const acts = archive.acts.map(([name]) => name);
  const turns = new Turns(acts, serverSound);
  call.turns.forEach((turn) => turns.add(turn));
  async function open() {
    const whole = await fetchJson("call", { query: { ...query, id: call.turns[0].id } });
    const opened = conversation(acts, whole, whole.name, serverSound).card;
    card.replaceWith(opened);
    (opened.querySelector(".hit") ?? opened.querySelector(".turns button")).focus();
  }
  const hits = call.hit_count > call.turns.length ? `, with all ${call.hit_count} hits` : "";
  const opener = call.turn_count > 0 ? button(`Open the call: ${counted(call.turn_count, "turn")}${hits}`, open, "link") : text("p", "No speech");
  const card = element("article", { className: "card call" }, text("h2", call.name), callFacts({ ...call, times: null }), turns.list, opener);
  return card;
}

async function search(query, offset) {
  request?.abort();
  const { signal } = (request = new AbortController());
  clearErrors();
  // Hits of the last search must not stand under a new one that is slow or fails.
  if (!offset) {
    fill($("results"));
    fill($("count"), "Searching…");
    $("more").hidden = true;
  }
  const found = await fetchJson("search", { query: { ...query, offset }, signal }).catch((error) => {
    if (!signal.aborted && !offset) fill($("count"));
    throw error;
  });
  shownQuery = query;
  showArchive(found.archive);
  $("results").append(...found.calls.map((call) => hitCard(call, query)));
  fill($("count"), `${found.count.toLocaleString("en")} of ${counted(archive.calls, "call")}`);
  $("more").hidden = $("results").children.length >= found.count;
}

const searchAnew = () => search(Object.fromEntries(new FormData($("query"))), 0);

$("query").onsubmit = searchAnew;
for (const select of $("query").querySelectorAll("select")) select.onchange = searchAnew;
$("more").onclick = async () => {
  const offset = $("results").children.length;
  await search(shownQuery, offset);
  $("results").children[offset]?.querySelector("button")?.focus();
};
searchAnew();
