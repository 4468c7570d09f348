// The first screen: the filters, the grid, and the list of cells that the HTML already holds.

const FITS_ONE_SCREEN = 24;

const MEANINGS = {
  works: "Nothing that ran counts against it.",
  "works-with-anyattn": "Something fails as shipped, and the same work passed through anyattn.",
  broken: DATA.words.anyattn ? "Something fails, and no fix was seen to cover it." : "A test fails, or a package cannot be imported.",
  "not-installable": "The packages cannot be resolved or installed together.",
  "not-run": "There is no answer, either way.",
  installs: "Its wheels exist for this system and fit together. Nothing ran there.",
  "installs-in-part": "Something that the cell asked for has no wheel for this system. The rest installs.",
  "does-not-install": "The packages cannot be resolved for this system.",
  "not-resolved": "There is no answer for this system, either way.",
};

/** A large matrix opens on the Python that ran the most squares of the grid, unless that hides a third of them. */
function defaultPython(cells) {
  // A simulated GPU is tried with few Pythons, and not with the same for each torch.
  const ran = cells.filter((cell) => cell.status === "ran" && cell.method !== "simulated");
  const pythons = [...groupBy(ran, (cell) => versionOf(cell, "python")).values()];
  if (ran.length <= FITS_ONE_SCREEN || ACROSS === "python" || pythons.length < 2) return ALL;
  const squares = (cells) => groupBy(cells, (cell) => `${cell.heading} ${versionOf(cell, ACROSS)}`).size;
  const best = sortedBy(pythons, (cells) => [squares(cells), rankOf(cells[0], "python")]).at(-1);
  return (squares(best) * 3 > squares(ran) * 2 && versionOf(best[0], "python")) || ALL;
}

/** The target that the grid is about, or ALL for the table that compares them. A filter asks for the grid. */
function tableTarget(state) {
  if (chosenSystem() !== HOME) return chosenTarget();
  const isFiltered = ["python", "only", "layout"].some((key) => state.has(key));
  return chosenTarget() === ALL && (!COMPARES || isFiltered) ? TRIED[0] : chosenTarget();
}

function tableView(state) {
  const target = tableTarget(state);
  const isAsked = namedSystem() || namedGpu() !== ALL || chosenDriver();
  const offer = h("p.muted", "Pick your system and GPU to get the install command.");
  return [PLANNED && (isAsked ? plannedAnswer() : TRIED.length > 1 && offer), target === ALL && chosenSystem() === HOME ? overviewView(state) : gridView(state, target)];
}

function gridView(state, target) {
  const system = chosenSystem();
  const onTarget = system === HOME ? [...COMBINATIONS.values()].map((each) => answerOn(each, target)) : cellsOn(system, target);
  const python = state.get("python") ?? defaultPython(onTarget);
  const only = state.get("only");
  const inScope = python === ALL ? withoutUntriedTwins(onTarget) : withPythonOnly(onTarget, python);
  const cells = inScope.filter((cell) => !only || only === cell.verdict || only === cell.surprise);
  const layout = ["aligned", "packed"].find((name) => name === state.get("layout")) ?? naturalLayout(inScope);
  listOnly(cells);
  const pythons = versionsIn(CELLS, "python").filter(Boolean);
  return [
    system === HOME ? (target !== CPU || COMPARES || HOME !== LINUX) && aboutTarget(target, onTarget) : aboutSystem(system, target, onTarget),
    h(
      "div.controls",
      choices("python", "Python", [[ALL, "All"], ...pythons.map((version) => [version, version])], python),
      DOWN !== ACROSS && choices("layout", "Layout", [["packed", "Packed"], ["aligned", "Aligned"]], layout),
      jumpToSpecial(cells),
    ),
    legend(python === ALL ? onTarget : inScope, only, verdictsOn(system, onTarget)),
    partsLegend(cells.flatMap(marksOf)),
    caveat(cells),
    system === HOME && buildsCaveat(cells, target),
    cells.length ? grids(cells, layout, target) : h("p.empty", "No cell fits. ", h("a", { href: linkTo({ python: ALL }) }, "Show them all.")),
    cells.some((cell) => cell.verdict === "works-with-anyattn") && anyattnNote(),
    glossary(),
  ];
}

/** Those of running, of resolving, or both. */
function verdictsOn(system, cells) {
  if (system === HOME) return DATA.verdicts;
  return BY_SYSTEM.has(system) ? [...VERDICTS.values()].filter(({ name }) => cells.some((cell) => cell.verdict === name)) : DATA.installability;
}

function aboutTarget(target, cells) {
  const ran = cells.filter((cell) => cell.status === "ran").length;
  const extent = `${ran.toLocaleString("en")} of ${counted(cells.length, "combination")} ran there`;
  return h("h2.about", target === CPU ? "On a CPU" : `On ${fullTitle(target)}`, (HOME !== LINUX || ALSO_RAN.length > 0) && `, ${systemTitle(HOME)}`, " ", h("span.muted", extent));
}

/** A tile names the Pythons that it ran on. The others need none of their own to say that they did not. */
function withoutUntriedTwins(cells) {
  const tried = new Set(cells.filter((cell) => cell.status === "ran").map(apartFromPython));
  return cells.filter((cell) => cell.status !== "untried" || ACROSS === "python" || !tried.has(apartFromPython(cell)));
}

/** What was not tried on a GPU with this Python stays not run. Its tile says what another Python gave. */
function withPythonOnly(cells, python) {
  function withHint(cell) {
    const results = [...groupBy(onOtherPythons(cell), (other) => other.verdict)];
    const hints = results.map(([verdict, others]) => `with py ${pythonsOf(others)}: ${VERDICTS.get(verdict).label}, ${unique(others.map(shortEvidence)).join(", ")}`);
    return hints.length ? { ...cell, brief: hints.join("; ") } : cell;
  }
  return cells.filter((cell) => versionOf(cell, "python") === python).map(withHint);
}

/** What ran on another system, on the reader's GPU or else as it did, and what was only resolved for it. */
function cellsOn(system, target) {
  const withWarning = warningsFromLinux(target);
  const resolved = [...COMBINATIONS.values()].map((each) => resolvedFor(each, system));
  const onLinux = new Map(resolved.filter((cell) => cell.run && cell.verdict === "installs").map((cell) => [cell.run, cell]));
  const runs = [...(BY_SYSTEM.get(system)?.values() ?? [])].map(({ sample, answers }) => answers.get(target) ?? [...answers.values()][0] ?? sample);
  const unrun = resolved.filter((cell) => !cell.run && (cell.verdict !== "not-resolved" || !runs.length));
  return [...runs.map((cell) => (cell.verdict === "works" && !cell.onGpu && onLinux.has(cell) ? withWarning(cell, onLinux.get(cell)) : cell)), ...unrun.map((cell) => (cell.verdict === "installs" ? withWarning(cell, cell) : cell))];
}

/** What fails on Linux may well fail where it was not tried, so a tile says so. Kernels are another matter: each build has its own. */
function warningsFromLinux(target) {
  const onLinux = [...(isGpu(target) ? standing(target, LINUX) : []), ...standing(CPU, LINUX)].filter((cell) => cell.causes.length > 0 && cell.brief && !hasNoKernels(cell));
  const failing = groupBy(onLinux, apartFromPython);
  return (cell, like) => {
    if (isGpu(target) && otherBuildsFor(cell.versions.torch, target)?.length === 0) return { ...cell, brief: "no build known for your GPU", warns: true };
    const failure = failing.get(apartFromPython(like))?.find((each) => each.onGpu || (cell.resolvedFor && each.id === cell.id));
    return failure ? { ...cell, brief: `on Linux${cell.resolvedFor ? "" : " with this GPU"}: ${failure.brief}`, warns: true } : cell;
  };
}

function aboutSystem(system, target, cells) {
  const onLinux = h("a", { href: linkWith({ os: null, only: null }) }, `See what ran on ${isGpu(target) ? `${fullTitle(target)} under ` : ""}${systemTitle(HOME)}.`);
  const ran = cells.filter((cell) => cell.status === "ran");
  const extent = [...groupBy(ran, (cell) => cell.under)].map(([under, alike]) => `${alike.length} ran${under}`);
  const untriedGpu = system === MACOS ? "Nothing ran on Apple's GPU. " : isGpu(target) && !ran.some((cell) => cell.target === target) && "Nothing ran on your GPU there. ";
  const isResolved = !ran.length || cells.some((cell) => cell.resolvedFor);
  const defaults = BUILDS.filter((build) => build.system === system && build.index === DEFAULT_INDEX);
  const lacksCuda = system !== MACOS && target !== CPU && defaults.length > 0 && defaults.every((build) => !build.cuda);
  const withIt = cells.filter((cell) => (cell.lacking || cell.status === "ran") && cell.installed.has(ACROSS));
  const lacksAll = ACROSS !== "python" && withIt.length > 0 && withIt.every((cell) => goesWithout(cell, ACROSS));
  return [
    h("h2.about", `On ${systemTitle(system)}`, " ", h("span.muted", present([extent, isResolved && (ran.length ? "the rest resolved" : "resolved, not run")]).join(", "))),
    h("p.notice", (ran.length > 0 || system === MACOS) && untriedGpu, isResolved && `${DATA.words.resolved} `, onLinux),
    lacksAll && h("p.notice", `No ${ACROSS} here has a wheel for ${systemTitle(system)}.`),
    aboutParts(system, target, cells),
    lacksCuda && h("p.notice", `Tiles that name no build are of the default index, whose torch for ${systemTitle(system)} uses no GPU. Under each release are the builds that do.`),
  ];
}

function aboutParts(system, target, cells) {
  const { needsArm, cards } = targetOf(target);
  const resolved = cells.filter((cell) => cell.lacking && cell.installed.has("triton"));
  const lacksTriton = isGpu(target) && resolved.length > 0 && resolved.every((cell) => goesWithout(cell, "triton"));
  const words = present([
    needsArm && TRIED.includes(target) && `The ${cards} ${DATA.words.arm}`,
    HAS_PARTS && lacksTriton && `torch brings no triton on ${systemTitle(system)}, and torch.compile needs one for a GPU.`,
    DATA.parts.includes("xformers") && system === MACOS && "xformers has no kernels for a Mac, even where it installs.",
  ]);
  return words.length > 0 && h("p.notice", words.join(" "));
}

function buildsCaveat(cells, target) {
  const hasOthers = cells.some((cell) => otherBuildsFor(cell.versions.torch, target, hasNoKernels(cell))?.length);
  const words = "The tiles are of the default build. Where that does not serve your GPU or driver and another build does, it is named under the release; it was not run. ";
  return hasOthers && h("p.caveat", words, h("a", { href: linkTo({ view: "builds" }) }, "All builds"));
}

function jumpToSpecial(cells) {
  const count = cells.filter((cell) => cell.special).length;
  function jump() {
    byId("special").scrollIntoView();
    byId("special").focus();
  }
  return count > 0 && count < cells.length && h("button", { onclick: jump }, `Mismatches and other pins (${count}) ↓`);
}

function legend(cells, only, verdicts) {
  function entry(name, sign, label, meaning) {
    const count = cells.filter((cell) => name === cell.verdict || name === cell.surprise).length;
    const link = { id: `only-${name}`, href: linkWith({ only: only !== name && name }), title: meaning };
    return (
      (count || VERDICTS.has(name)) &&
      h("a", { ...link, "aria-current": only === name && "true" }, sign, label, h("span.muted", String(count)))
    );
  }
  return h(
    "div.legend",
    { role: "group", "aria-label": "Show only one kind of result" },
    verdicts.map(({ name, symbol, label }) => entry(name, h(`span.swatch.${name}`, symbol), label, MEANINGS[name])),
    [...SURPRISES].map(([name, { label }]) => entry(name, surpriseMark(name), label)),
    evidenceLegend(cells),
  );
}

function glossary() {
  const terms = [
    ...DATA.verdicts.map(({ name, symbol, label }) => [`${symbol} ${label}`, MEANINGS[name]]),
    HAS_PARTS && ["compile", "torch.compile and triton's kernels. A tile's colour is that of torch and xformers, and of triton only where the cell pins it."],
    DATA.hasGpus && ["simulated", DATA.words.simulated],
    CELLS.some((cell) => cell.wine) && ["under Wine", DATA.words.wine],
    DATA.hasGpus && ["stand-in", "A check replaced part of a GPU, such as bfloat16 for float16. The check says which part."],
    ["forced", "Installed against the packages' metadata, as happens when you upgrade only one of them."],
    DATA.hasFlaky && ["flaky", "A test failed, and passed when it was run again."],
    ["py 3.10–3.12", "It ran on each of these Pythons, with the same result."],
    ["no tile", "That combination was not tried."],
  ];
  return folded("How to read this table", () => h("dl", terms.filter(Boolean).map(([term, meaning]) => [h("dt", term), h("dd", meaning)])));
}

function listOnly(cells) {
  const addresses = new Set(cells.filter((cell) => !cell.resolvedFor).map((cell) => cell.address));
  const shown = new Set(CELLS.filter((cell) => addresses.has(cell.address)));
  [...byId("list").querySelector("tbody").rows].forEach((row, place) => {
    row.hidden = !shown.has(CELLS[place]);
    if (!row.hidden) row.querySelector("a").href = cellLink(CELLS[place]);
  });
  const listed = CELLS.filter((cell) => shown.has(cell)).length;
  const all = BY_SYSTEM.get(chosenSystem())?.size ?? 0;
  const whole = counted(all, "cell");
  byId("list-title").textContent = listed === all ? whole : `${listed} of ${whole}`;
  byId("list").hidden = listed === 0;
}
