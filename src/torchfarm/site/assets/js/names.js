// "Since when does torch.nn.attention exist?": the releases that have a module or a name.

const STATES = { has: ["works", "✓"], lacks: ["not-installable", "✗"], unknown: ["not-run", "?"] };

/** The first name of a recorded package in a short question, also as `from torch.amp import custom_fwd`. */
function nameAskedIn(text) {
  const dotted = text.replace(/\bfrom\s+([\w.]+)\s+import\s+(\w+)/, "$1.$2").match(/[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+/g) ?? [];
  return dotted.find((name) => RECORDED.includes(packageOf(name)));
}

/** Shows a line while a block loads. */
function awaited(promise) {
  const place = h("div", { "aria-busy": "true" }, h("p.muted", "Looking it up…"));
  const missing = () => h("p.notice", "The folder contents/ could not be loaded. It must lie beside this page. If the report was renewed meanwhile, reload it.");
  promise.catch((error) => (error instanceof Event ? missing() : Promise.reject(error))).then((content) => place.replaceWith(...present([content])));
  return place;
}

const inState = (found, state) => [...found.keys()].filter((release) => found.get(release) === state);

/** It names recorded releases alone: what lies between two of them was not measured. */
function historyInWords(dotted, found) {
  const [name, releases, has, lacks] = [packageOf(dotted), [...found.keys()], inState(found, "has"), inState(found, "lacks")];
  if (!has.length) return lacks.length === releases.length ? `No recorded release of ${name} has it. Check its spelling.` : "It was not seen in any release, but the records cannot rule it out.";
  const [first, last] = [has[0], has.at(-1)].map((release) => releases.indexOf(release));
  const before = lacks.findLast((release) => releases.indexOf(release) < first);
  const after = lacks.find((release) => releases.indexOf(release) > last);
  const hasGaps = lacks.some((release) => first < releases.indexOf(release) && releases.indexOf(release) < last);
  const untold = releases.slice(last + 1, after ? releases.indexOf(after) : undefined);
  const latest = untold.length ? `It was last seen in ${has.at(-1)}: for ${untold.join(", ")}, the records cannot tell.` : null;
  return present([
    before ? `It came after ${name} ${before}: the first recorded release with it is ${has[0]}.` : `It is in ${name} ${has[0]}${first ? "" : ", the oldest recorded"}.`,
    hasGaps && "Some later releases lack it.",
    latest ?? (after ? `It is last in ${has.at(-1)}, and gone in ${after}.` : has.length > 1 && `It is still in ${has.at(-1)}.`),
    latest && after && `It is gone in ${after}.`,
  ]).join(" ");
}

function releaseChips(found) {
  const chip = ([release, state]) => h(`span.pill.${STATES[state][0]}`, { "data-state": state }, `${STATES[state][1]} ${release}`);
  return [
    h("div.chips.releases", [...found].map(chip)),
    h("p.muted", "✓ has it, ✗ lacks it, ? could not be told. Only these releases were recorded, from their packages for Linux."),
  ];
}

const presenceOf = (dotted) => awaited(pathPresence(dotted).then((found) => [h("p.history", historyInWords(dotted, found)), releaseChips(found)]));
const nameCard = (dotted) => h("div.card", { id: "name" }, h("h3", h("code", dotted)), presenceOf(dotted));

function namesView(state) {
  const text = state.get("name")?.trim() ?? "";
  const ask = ({ target: field }) => setTimeout(go, 0, linkWith({ name: field.value.trim() }));
  const field = h("input.wide", { id: "name-field", value: text, placeholder: "torch.nn.attention", autocomplete: "off", spellcheck: "false", onchange: ask });
  const dotted = nameAskedIn(text);
  return [
    h("h1", "Since when does it exist?"),
    h("p.muted", RECORDED.length ? `The modules and names of ${RECORDED.join(", ")} are recorded for each release, private ones too.` : "This report has no record of what releases contain."),
    h("div.fields", h("label", "Module or name", field)),
    dotted ? nameCard(dotted) : text && h("p.empty", "Give the whole name, from its package on, as in torch.nn.attention."),
  ];
}
