// The torch × GPU table: a line for a combination, and a column for each target.

function overviewView(state) {
  const everyLine = state.get("lines") === ALL;
  const lines = overviewLines(everyLine);
  const columns = [...TRIED.filter((name) => name !== CPU), ...TRIED.filter((name) => name === CPU)];
  const cells = lines.flatMap((line) => columns.map((name) => overviewCell(line, name)));
  const onSystems = lines.flatMap((line) => OTHER_SYSTEMS.map((system) => onSystem(line, system)));
  const line = (each) =>
    h(
      "tr",
      overviewHeading(each.shown.sample, each.withXformers?.sample),
      columns.map((name) => h(name === CPU ? "td.cpu" : "td", square(overviewCell(each, name)))),
      OTHER_SYSTEMS.map((system) => h(`td.${columnKind(system)}`, square(onSystem(each, system)))),
    );
  const table = h(
    "table.grid.overview",
    { "aria-label": `${packageName(DOWN)} by GPU`, onkeydown: moveWithArrows },
    h("thead", h("tr", h("td"), columns.map((name) => targetHeading(name, cells)), OTHER_SYSTEMS.map(systemHeading))),
    h("tbody", lines.map(line)),
  );
  const kinds = [...VERDICTS.values()].filter(({ name }) => [...cells, ...onSystems].some((cell) => cell.verdict === name));
  const meaning = ({ name, symbol, label }) => h("span", { title: MEANINGS[name] }, h(`span.swatch.${name}`, symbol), label);
  listOnly([]);
  return [
    h("div.legend", kinds.map(meaning), evidenceLegend([...cells, ...onSystems])),
    partsLegend(cells.flatMap((cell) => cell.marks ?? [])),
    h("div.scrolls", table),
    causesOfMarks(cells),
    h("p.muted", `${aboutLines()} Pick a ${TRIED.length > 1 ? `GPU to see all ${COMBINATIONS.size.toLocaleString("en")} on it` : "column to see all that ran there"}. `, linesToggle(everyLine)),
    caveat([...cells, ...onSystems]),
    cells.some(otherBuildOf) && h("p.caveat", "The table is of each release's default build. “try cu126” names another that has code for that GPU, and was not run. ", h("a", { href: linkTo({ view: "builds" }) }, "All builds")),
    onSystems.some((cell) => cell.resolvedFor && cell.verdict !== "not-resolved") && h("p.caveat", DATA.words.resolved),
    cells.some((cell) => cell.verdict === "works-with-anyattn") && anyattnNote(),
  ];
}

const isByPart = HAS_PARTS && DOWN === "torch";
const needsXformers = () => isByPart && DATA.parts.includes("xformers") && wantsXformers();

function aboutLines() {
  if (!isByPart) return "Each line is one combination.";
  return needsXformers() ? "A tile's colour is that of torch with the line's xformers." : "A tile's colour is that of torch alone.";
}

/** `shown` is the combination whose tiles these are, `alone` its torch without xformers, and `withXformers` that torch with one. */
function overviewLines(everyLine) {
  function lineOf({ id, withXformers }) {
    const own = COMBINATIONS.get(id);
    const other = hasXformers(own.sample) ? own : COMBINATIONS.get(withXformers);
    const isOfItsTorch = other?.sample.versions.torch === own.sample.versions.torch;
    if (needsXformers()) return { shown: other, withXformers: other, alone: isOfItsTorch && own };
    return { shown: own, withXformers: isOfItsTorch ? other : undefined };
  }
  const lines = DATA.overview.filter(({ leads }) => leads || everyLine).map(lineOf);
  return [...groupBy(lines.filter(({ shown }) => shown), ({ shown }) => shown).values()].map(([first]) => first);
}

/** Gives a cell the verdict of torch alone, unless the reader needs xformers. */
function asNeeded(cell) {
  if (!isByPart || !cell.parts) return cell;
  const [torch, xformers] = ["torch", "xformers"].map((name) => partOf(cell, name));
  const decides = needsXformers() && torchWorks(cell) && (isTrouble(xformers) || (cell.onGpu && xformers.verdict === "not-run"));
  const { verdict, brief } = decides ? xformers : torch;
  return { ...cell, verdict, brief: cell.isInPart ? cell.brief : brief };
}

function overviewCell({ shown, alone, withXformers }, target) {
  const [own, without] = [shown, alone].map((each) => each && answerOn(each, target));
  // No xformers mends a GPU on which torch alone fails.
  const cell = asNeeded(!own.parts && partOf(without, "torch").verdict === "broken" ? without : own);
  if (!isByPart || !torchWorks(cell)) return cell;
  const sources = { compile: cell, xformers: withXformers && answerOn(withXformers, target) };
  const others = DATA.parts.map((name) => partOf(sources[name], name)).filter((part) => cell.onGpu || isTrouble(part));
  return { ...cell, marks: [partOf(cell, "torch"), ...others] };
}

function onSystem({ shown }, system) {
  const resolved = needsXformers() && resolvedFor(shown, system);
  // What ran there without xformers is no answer to somebody who needs it.
  if (resolved && goesWithout(resolved, "xformers")) return resolved;
  const cell = asNeeded(answerFor(shown, system));
  const isOfXformers = needsXformers() && torchWorks(cell) && cell.verdict !== "works";
  return isOfXformers ? { ...cell, inShort: "xformers" } : cell;
}

/** A tile has no room for why a part fails. */
function causesOfMarks(cells) {
  const troubles = cells.flatMap((cell) => (cell.marks ?? []).filter(isTrouble).map((part) => ({ part, cell })));
  function where(alike) {
    const byTorch = groupBy(alike, ({ cell }) => cell.versions.torch);
    const targetsOf = (torch) => unique(byTorch.get(torch).map(({ cell }) => targetOf(cell.target).title)).join(", ");
    return [...groupBy(byTorch.keys(), targetsOf)].map(([targets, torches]) => `torch ${torches.join(", ")} on ${targets}`).join("; ");
  }
  const causes = sortedBy([...groupBy(troubles, ({ part }) => partInWords(part)).values()], ([{ part }]) => [DATA.parts.indexOf(part.name)]);
  const line = (alike) => h("li", partMark(alike[0].part), h("span", alike[0].part.brief, ": ", h("span.muted", where(alike))));
  return causes.length > 0 && h("ul.causes", { "aria-label": "Causes" }, causes.map(line));
}

function linesToggle(everyLine) {
  const more = DATA.overview.filter(({ leads }) => !leads).length;
  const words = everyLine ? `Show one line for each ${packageName(DOWN)}.` : `Show ${more} more that ran on a GPU${ALSO_RAN.length ? " or another system" : ""}.`;
  return more > 0 && h("a", { id: "lines", href: linkWith({ lines: !everyLine && ALL }) }, words);
}

function targetHeading(name, cells) {
  const { title, cards, needsArm } = targetOf(name);
  const methods = unique(cells.filter((cell) => cell.target === name && cell.onGpu).map((cell) => cell.method));
  const words = TRIED.length > 1 ? [h("strong", unbroken(cards) || title), h("small", cards && title)] : [h("strong", systemTitle(HOME)), h("small", title)];
  const link = h("a", { href: gpuLink(name), title: fullTitle(name) }, words);
  return h(name === CPU ? "th.cpu" : "th", { scope: "col" }, link, (TRIED.length > 1 || methods.length > 0) && h("small.method", methods.join(", "), needsArm && methods.includes("simulated") && h("span", { title: `The ${cards} ${DATA.words.arm}` }, " (x86-64)")));
}

const columnKind = (system) => (BY_SYSTEM.has(system) ? "system.ran" : "system");

function systemHeading(system) {
  const ran = standing(ALL, system).filter((cell) => cell.status === "ran");
  const extent = ran.every((cell) => cell.wine && !cell.onGpu) ? "CPU, Wine" : ran.some((cell) => cell.onGpu) ? "" : "CPU";
  const link = h("a", { href: linkWith({ os: system }) }, h("strong", systemTitle(system)), extent && h("span.extent", ` (${extent})`));
  return h(`th.${columnKind(system)}`, { scope: "col" }, link, h("small.method", ran.length ? extent : "not run"));
}

const failsOnlyOnItsGpu = (cell) => cell.onGpu && partOf(cell, "torch").verdict === "broken" && torchWorks(answerOn(combinationOf(cell), CPU));

/** Where torch's default build does not know the GPU, one that does. */
const otherBuildOf = (cell) => (hasNoKernels(cell) || failsOnlyOnItsGpu(cell)) && DATA.builds.instead[`${cell.versions.torch} ${cell.target}`];

/** `withXformers` is the cell whose xformers the line's marks are about. */
function overviewHeading(cell, withXformers = cell) {
  const beside = namedPackages(cell).filter((name) => name !== DOWN && name !== "python" && (name === ACROSS || isPinned(cell, name)));
  const triton = isByPart && hasTriton(cell) && !beside.includes("triton") && h("small.triton", describe("triton", versionOf(cell, "triton")));
  const facts = [
    beside.map((name) => describe(name, versionOf(name === "xformers" ? withXformers : cell, name))),
    DOWN !== "python" && versionOf(cell, "python") && `py ${versionOf(cell, "python")}`,
    cell.forced && "forced",
    cell.asOf && `as of ${cell.asOf.slice(0, 7)}`,
  ];
  const hint = chosenDriver() && buildHint(cell.versions.torch, ALL, []);
  const companions = companionsOf(cell).length > 0 && h("small.facts", companionsOf(cell).map((words) => h("span", { title: words }, words.replace("torch", ""))));
  return h("th", { scope: "row" }, versionLabel(DOWN, versionOf(cell, DOWN)), triton, h("small.facts", present(facts).map((fact) => h("span", fact))), companions, hint);
}

function square(cell) {
  const isReal = cell.onGpu && cell.method === "real" && h("span.tag", "real");
  const isSelection = cell.isSelection && h("span.why", "selected tests");
  if (cell.marks) return tileLink([cell], h("span.marks", cell.marks.map(partMark), isSelection, isReal));
  const words = ((cell.causes.length > 0 && isTrouble(cell)) || cell.verdict === "installs-in-part" || cell.isInPart) && (cell.inShort ?? cell.brief);
  const other = otherBuildOf(cell);
  return tileLink([cell], h("span", symbolOf(cell), cell.method === "wine" && h("span.tag", " Wine")), countsOf(cell), isSelection, words && h("span.why", words, other && h("b", `try ${other}`)), isReal);
}
