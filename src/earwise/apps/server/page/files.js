// The files that are dropped on the page, and which of them make up one call.

const MAX_FILES = 100; // at a time
const SEPARATORS = "/_. -";

// Gives each as {name, file}, where the name has the folders that were dropped with it.
export async function droppedFiles({ items }) {
  const found = [];
  function add(name, file) {
    if (found.push({ name, file }) > MAX_FILES) throw tooMany();
  }
  async function addFolder(folder) {
    const [reader, entries] = [folder.createReader(), []];
    for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) entries.push(...some);
    for (const entry of entries.filter(({ name }) => !name.startsWith(".")).sort((a, b) => a.name.localeCompare(b.name))) {
      if (entry.isDirectory) await addFolder(entry);
      else add(entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle)));
    }
  }
  // The browser empties `items` as soon as this function first waits.
  const given = [...items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  for (const [entry, file] of given) {
    if (entry?.isDirectory) await addFolder(entry);
    else add(file.name, file);
  }
  return found;
}

export function chosenFiles(files) {
  if (files.length > MAX_FILES) throw tooMany();
  return [...files].map((file) => ({ name: file.name, file }));
}

const tooMany = () => new Error(`The page takes up to ${MAX_FILES} files at a time. For more, use “earwise predict”.`);

// As on the command line, files are one call if their paths differ only in a role: 17_agent.wav and 17_caller.wav.
// `pattern` is what they share.
export function speakerOf(name, roles) {
  const folded = (words) => words.normalize().toLowerCase();
  const escaped = (role) => folded(role).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const choices = roles.map(escaped).sort((a, b) => b.length - a.length).join("|");
  const mention = new RegExp(`(?<![^${SEPARATORS}])(?:${choices})(?![^${SEPARATORS}])`, "g");
  const stem = folded(name).replace(/\.[^./]*$/, "");
  const last = stem.match(mention)?.at(-1);
  return last && { speaker: roles.find((role) => folded(role) === last), pattern: stem.replace(mention, "\0") };
}
