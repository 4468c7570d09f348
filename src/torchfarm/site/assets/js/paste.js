// Takes off what terminals and loggers put around an error. It repeats advice/paste.py, whose patterns are data.

const BOOK = DATA.search;
const PATTERNS = Object.fromEntries(Object.entries(BOOK.patterns).map(([name, [source, flags]]) => [name, new RegExp(source, flags)]));
const everywhere = (pattern) => new RegExp(pattern, `${pattern.flags}g`);
const replaced = (text, name, by) => text.replace(everywhere(PATTERNS[name]), by);

function withoutColour(coloured) {
  const text = replaced(coloured, "colour", "");
  if (!PATTERNS.colourRemains.test(text)) return text;
  return replaced(BOOK.spelledEscapes.reduce((rest, spelling) => rest.replaceAll(spelling, "["), text), "colourRemains", "");
}

/** Joins the lines of a traceback that a terminal broke at its right edge. */
function unwrapped(text) {
  const lines = text.replace(/\n$/, "").split(/\r?\n/);
  const edge = Math.max(...lines.map((line) => line.length));
  if (!text.includes('File "') || edge < 60 || edge > 250 || lines.filter((line) => line.length === edge).length < 2) return text;
  return lines.map((line) => (line.length === edge ? line : `${line}\n`)).join("");
}

function unescaped(pasted) {
  const character = (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent;
  let text = replaced(pasted.replaceAll("\\\\", "/"), "escapedBreak", "\n");
  text = replaced(text, "escapedCharacter", (_, code) => String.fromCharCode(parseInt(code, 16)));
  text = text.replace(/\\(["'])/g, "$1").replaceAll("\\", "/");
  text = replaced(text, "entity", character);
  for (const [fancy, plain] of Object.entries(BOOK.typography)) text = text.replaceAll(fancy, plain);
  text = replaced(text, "box", " ");
  if (text.includes("\n?")) text = replaced(text, "lostBoxLine", (line) => replaced(replaced(line, "lostPointer", "❱ "), "lostBox", " "));
  return text.replace(/\r\n?/g, "\n");
}

const flatten = (text) => text.replace(/\s+/g, " ").trim();
const onOneLine = (text) => text.replaceAll("\n", " ");

/** The words of the text, with exactly one space or line break after each. */
function tidied(pasted) {
  const text = replaced(replaced(`\n${unescaped(pasted)}`, "linePrefix", "\n"), "inlineTag", " ");
  const lines = present(text.split("\n").map(flatten)).join("\n");
  return lines && lines + (text.endsWith("\n") ? "\n" : " ");
}
