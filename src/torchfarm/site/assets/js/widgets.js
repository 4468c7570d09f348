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
const silentTag = (suite) => suite.silent && h("span.pill.mixed", "silently wrong");
const surpriseMark = (name) => name && h("span.mark", { "aria-hidden": "true" }, SURPRISES.get(name).mark);

/** The classes that show a result's verdict and its kind of evidence. */
function lookOf(cell) {
  const evidence = ["simulated", "wine"].includes(cell.method) ? cell.method : cell.onGpu && "gpu";
  return present([cell.verdict, evidence, cell.status === "untried" && "untried", cell.warns && "warns", ACROSS !== "python" && goesWithout(cell, ACROSS) && "lacks"]).join(".");
}

function outcomePill(check, cell) {
  const [tone, words] = OUTCOMES[check.outcome];
  if (check.isFlaky) return h("span.pill.mixed", "~ flaky");
  if (check.gap) return h("span.pill.not-run", "? simulator gap");
  if (check.outcome === "needs-gpu" && cell.method === "simulated") return h("span.pill.not-run", "? needs a real GPU");
  return h(`span.pill.${tone}${cell.method === "simulated" && !check.isShared ? ".simulated" : ""}`, words);
}

function verdictPill(cell) {
  const { symbol, label } = VERDICTS.get(cell.verdict);
  return [h(`span.pill.${lookOf(cell)}`, `${symbol} ${label}`), marksOf(cell).filter(isTrouble).map(partMark)];
}

/** `others` are the same result on further targets. */
function evidenceOf(cell, others = []) {
  if (cell.resolvedFor) return `on ${systemTitle(cell.resolvedFor)}`;
  if (!cell.evidence) return present([cell.target !== CPU && `on ${fullTitle(cell.target)}`, cell.under.trim(), cell.date]).join(", ");
  return present([`ran on ${placesOf([cell, ...others])}`, cell.isSelection && "selected tests", cell.date]).join(", ");
}

function summaryOf(cell) {
  const parts = [VERDICTS.get(cell.verdict).label, SURPRISES.get(cell.surprise)?.label, cell.counts, evidenceOf(cell), cell.reason || cell.brief, ...(cell.marks ?? marksOf(cell)).map(partInWords)];
  return `${combination(cell)}: ${parts.filter(Boolean).join("; ")}`;
}

/** The combination's verdict on each target that was tried. */
function targetStrip(cell) {
  const { answers } = combinationOf(cell);
  function pill(each) {
    const attributes = { href: cellLink(each), title: summaryOf(each), "aria-current": each === cellAt(route().get("cell") ?? "") && "true" };
    return h(`a.pill.${lookOf(each)}`, attributes, `${VERDICTS.get(each.verdict).symbol}${each.isSelection ? "*" : ""} ${present([targetOf(each.target).title, each.counts]).join(": ")}`);
  }
  const [simulated, rest] = [true, false].map((wanted) => [...answers.values()].filter((each) => (each.method === "simulated") === wanted));
  const pills = [rest.map(pill), simulated.length > 0 && h("small.muted", "simulated:"), simulated.map(pill)];
  return [...answers.values()].some((each) => each !== cell) && h("div.chips.targets", { role: "group", "aria-label": "On each target" }, pills);
}

function evidenceLegend(cells) {
  const ran = cells.filter((cell) => cell.evidence);
  const kind = (look, label) => h("span", h(`span.swatch.evidence${look}`), label);
  const kinds = [
    ran.some((cell) => cell.method === "simulated") && kind(".simulated", h("a", { href: linkTo({ view: "simulation" }) }, "simulated GPU")),
    ran.some((cell) => cell.onGpu && cell.method === "real") && kind(".gpu", "real GPU"),
    ran.some((cell) => cell.method === "wine") && kind(".wine", "under Wine"),
    ran.some((cell) => !cell.onGpu && cell.method === "real") && kind("", "CPU"),
  ];
  return ran.some((cell) => cell.onGpu || cell.method === "wine") && h("span.kinds", kinds);
}

function caveat(cells) {
  const more = h("a", { href: linkTo({ view: "simulation" }) }, "What a simulation cannot show");
  return [
    cells.some((cell) => cell.evidence && cell.method === "simulated") && h("p.caveat", DATA.words.simulated, " ", more),
    unique(cells.filter((cell) => cell.method === "simulated").map((cell) => targetOf(cell.target))).map(({ needsArm, cards }) => needsArm && h("p.caveat", `The ${cards} ${DATA.words.arm}`)),
    cells.some((cell) => cell.method === "wine") && h("p.caveat", DATA.words.wine),
    DATA.hasGpus && cells.some((cell) => cell.evidence && !cell.onGpu) && h("p.caveat", DATA.words.cpu),
  ];
}

/** A cause or a remedy, in which backticks mark code. */
const prose = (text) => text && h("p", text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part)));

const anyattnNote = () => DATA.words.anyattn && h("div.muted.getting", prose(DATA.words.anyattn));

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

function cellLine(cell, note, others = []) {
  return h(
    "div.line",
    h("span.verdicts", verdictPill(cell)),
    h("a", { href: cellLink(cell) }, combination(cell)),
    h("span.muted", [...companionsOf(cell), cell.forced && "forced", cell.counts, evidenceOf(cell, others)].filter(Boolean).join(" · ")),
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
