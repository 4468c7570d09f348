// A stack's parts: torch itself, torch.compile with triton, and xformers. Each has its own verdict on a target.

const HAS_PARTS = DATA.parts.length > 0;
const PART_TITLES = { torch: "torch", compile: "torch.compile and triton", xformers: "xformers" };
const REFUSED = { name: "refused", symbol: "⊘", label: "refuses" };
const PART_LABELS = { broken: "fails", "not-run": "not tested", refused: "refuses this GPU or Python" };

const wantsXformers = () => route().get("xformers") === "yes";
const hasXformers = (cell) => cell.installed.has("xformers");
const partVerdict = ({ verdict }) => (verdict === REFUSED.name ? REFUSED : VERDICTS.get(verdict));
const partLabel = (part) => PART_LABELS[part.verdict] ?? partVerdict(part).label;
const isTrouble = ({ verdict }) => !["works", "not-run"].includes(verdict);
const partInWords = (part) => `${PART_TITLES[part.name]}: ${partLabel(part)}${part.brief ? ` (${part.brief})` : ""}`;
const partOf = (cell, name) => ({ name, verdict: "not-run", brief: "", ...cell?.parts?.[name] });
const torchWorks = (cell) => partOf(cell, "torch").verdict.startsWith("works");

/** The parts that a cell's own verdict leaves open. Off a GPU, only their failures are worth a mark. */
function marksOf(cell) {
  const parts = torchWorks(cell) ? DATA.parts.map((name) => partOf(cell, name)) : [];
  const isOpen = ({ name, verdict }) => name !== "xformers" || (hasXformers(cell) && verdict === "not-run");
  return parts.filter((part) => isOpen(part) && (cell.onGpu || isTrouble(part)));
}

function partMark(part) {
  return h(`span.part.is-${part.verdict}`, { title: partInWords(part) }, h("span.symbol", partVerdict(part).symbol), h("span.name", part.name));
}

function partsLegend(parts) {
  const verdicts = ["works", "works-with-anyattn", "broken", "refused", "not-run"].filter((verdict) => parts.some((part) => part.verdict === verdict));
  const entry = (verdict) => h("span", h(`span.part.is-${verdict}`, partVerdict({ verdict }).symbol), partLabel({ verdict }));
  return verdicts.length > 0 && h("div.legend.parts", h("span.muted", "Marks for torch, compile (torch.compile and triton) and xformers:"), verdicts.map(entry));
}

/** In a cell's panel. */
function partLines(cell) {
  function line(part) {
    const witness = part.seenIn && h("a", { href: linkWith({ cell: part.seenIn }) }, `as seen in ${CELL_AT.get(part.seenIn).id}`);
    const pill = h(`span.pill.${part.verdict}${cell.method === "simulated" && part.verdict !== "not-run" ? ".simulated" : ""}`, `${partVerdict(part).symbol} ${partLabel(part)}`);
    return [h("dt", PART_TITLES[part.name]), h("dd", pill, " ", part.brief, " ", witness)];
  }
  const names = ["torch", ...DATA.parts].filter((name) => name !== "xformers" || hasXformers(cell));
  return cell.parts && h("dl.parts", names.map((name) => line(partOf(cell, name))));
}

function xformersSwitch() {
  const toggle = ({ target }) => go(linkWith({ xformers: target.checked && "yes" }));
  const field = h("input", { id: "with-xformers", type: "checkbox", checked: wantsXformers(), onchange: toggle });
  return DATA.parts.includes("xformers") && h("label.choices.switch", field, "I need xformers");
}
