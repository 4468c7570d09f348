// Small parts that several views share.

const SURPRISES = new Map([
  ["allowed-but-fails", { mark: "!", label: "metadata allows it, yet it fails" }],
  ["refused-but-works", { mark: "+", label: "metadata refuses it, yet it works" }],
]);

// An outcome borrows the colour of a verdict. Only what ran and was sound is green.
const OUTCOMES = {
  passed: ["works", "✓ passed"],
  "not-affected": ["works", "✓ not affected"],
  reproduced: ["broken", "✗ reproduced"],
  failed: ["broken", "✗ failed"],
  crashed: ["broken", "✗ crashed"],
  timeout: ["broken", "✗ timed out"],
  blocked: ["not-run", "? blocked"],
  "needs-gpu": ["not-run", "? needs a GPU"],
  skipped: ["not-run", "? skipped"],
};

const symbolOf = (cell) => h("span.symbol", { "aria-hidden": "true" }, VERDICTS.get(cell.verdict).symbol);
const outcomePill = ({ outcome }) => h(`span.pill.${OUTCOMES[outcome][0]}`, OUTCOMES[outcome][1]);
const silentTag = (suite) => suite.silent && h("span.pill.mixed", "silently wrong");
const surpriseMark = (name) => name && h("span.mark", { "aria-hidden": "true" }, SURPRISES.get(name).mark);

function verdictPill(cell) {
  const { symbol, label } = VERDICTS.get(cell.verdict);
  return h(`span.pill.${cell.verdict}`, `${symbol} ${label}`);
}

function evidenceOf(cell) {
  return [cell.evidence && `ran on ${cell.evidence}`, cell.date].filter(Boolean).join(", ");
}

function summaryOf(cell) {
  const parts = [VERDICTS.get(cell.verdict).label, SURPRISES.get(cell.surprise)?.label, evidenceOf(cell), cell.reason];
  return `${combination(cell)}: ${parts.filter(Boolean).join("; ")}`;
}

/** A cause or a remedy, in which backticks mark code. */
const prose = (text) => text && h("p", text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part)));

const anyattnNote = () => h("div.muted.getting", prose(DATA.gettingAnyattn));

function copyable(text, name) {
  const block = h("pre", { tabindex: "0" }, text);
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      // A page served over plain http has no clipboard.
      getSelection().selectAllChildren(block);
      target.textContent = "Selected";
    }
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
  return h("div.copyable", block, h("button", { onclick: copy, "aria-label": `Copy ${name}` }, "Copy"));
}

/** A disclosure whose content is built when it is first opened. */
function folded(summary, content) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", () => details.append(h("div.unfolded", content())), { once: true });
  return details;
}

/** The first items of a long list, and a button for the next ones. */
function paged(items, render, size = 12) {
  if (items.length <= size) return items.map(render);
  function more({ target }) {
    const next = present([paged(items.slice(size), render, size * 4)]);
    target.replaceWith(...next);
    next[0].querySelector("a")?.focus();
  }
  return [items.slice(0, size).map(render), h("button.more", { onclick: more }, `Show more (${items.length - size} left)`)];
}

function cellLine(cell, note) {
  return h(
    "div.line",
    verdictPill(cell),
    h("a", { href: cellLink(cell) }, combination(cell)),
    h("span.muted", [cell.forced && "forced", evidenceOf(cell)].filter(Boolean).join(" · ")),
    note && h("div.note", note),
  );
}

function sourceLink(suite) {
  if (!suite.source) return null;
  if (!/^https?:\/\//i.test(suite.source)) return h("span", suite.source);
  const issue = suite.source.match(/^https:\/\/github\.com\/([^/]+\/[^/]+)\/(?:issues|pull)\/(\d+)/);
  return h("a", { href: suite.source, rel: "noreferrer" }, issue ? `${issue[1]}#${issue[2]}` : suite.source);
}

/** A row of links of which one is chosen. Each choice is [value, label]. */
function choices(key, title, options, chosen) {
  const link = ([value, label]) =>
    h("a", { id: `${key}-${value}`, href: linkWith({ [key]: value }), "aria-current": value === chosen && "true" }, label);
  return h("div.choices", { role: "group", "aria-label": title }, h("span.muted", title), h("div", options.map(link)));
}
