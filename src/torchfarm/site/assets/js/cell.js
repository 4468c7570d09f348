// Everything about one cell, for the side panel.

const STAGES = ["resolve", "install", "test"];

function cellPanel(cell) {
  const facts = [evidenceOf(cell), cell.wine && `Wine ${cell.wine}`, cell.memoryUse, cell.driver && `driver ${cell.driver}`, cell.asOf && `resolved as of ${cell.asOf}`];
  const notices = [
    cell.status === "untried" ? `${DATA.words.notTried} No other target's result speaks for it.` : cell.reason,
    cell.status !== "untried" && isOutranked(cell) && "A whole, stronger or newer result stands for this target.",
    cell.surprise ? `The ${SURPRISES.get(cell.surprise).label}.` : cell.forced && "Forced against the packages' metadata.",
    cell.later && h("a", { href: cellLink(CELL_AT.get(cell.later)) }, `Selected tests ran later: ${VERDICTS.get(CELL_AT.get(cell.later).verdict).label}.`),
    cell.rerunError && `This is an earlier result. The farm failed to run it again: ${cell.rerunError}`,
  ];
  const checks = checkSections(cell);
  // Only a cell of the page's own system knows what it gets on the others.
  const system = cell.system === HOME ? chosenSystem() : cell.system;
  const isElsewhere = system !== cell.system;
  const further = cell.system === HOME ? OTHER_SYSTEMS.filter((name) => name !== system) : [];
  const builds = buildsOf(cell.versions.torch, system);
  return [
    h("h2", { id: "cell-title" }, combination(cell, isElsewhere ? lackingOn(cell, system) : [])),
    h("p.muted.facts", h("code", cell.id), companionsOf(cell).map((words) => h("span", words))),
    isElsewhere && [onOtherSystems(cell, [system]), commandLink(cell), h("h3", `On ${systemTitle(HOME)}`)],
    h("p", verdictPill(cell), " ", cell.counts && [h("strong", cell.counts), " "], h("span.muted", present(facts).join(" · "))),
    partLines(cell),
    targetStrip(cell),
    present(notices).map((notice) => h("p.notice", notice)),
    twinLinks(cell),
    otherPythonLinks(cell),
    caveat([cell]),
    stages(cell),
    cell.log > 0 && folded("Log", () => copyable(textAt(cell.log), "the log")),
    checks.faults,
    checks.flaky,
    h("h3", system === LINUX && !isElsewhere ? "Run it yourself" : `Run it yourself, on ${systemTitle(cell.system)}`),
    cell.installed.size > 0 && installCommand(cell),
    cell.system !== HOME && PLANNED && commandLink(cell, { os: cell.system }),
    cell.rerun && [
      h("p.muted", cell.backend === "existing" ? "Check the same environment again:" : "Run this cell again:"),
      copyable(textAt(cell.rerun), "the command that reruns the cell"),
    ],
    listing(`Installed (${cell.installed.size})`, "the installed packages", [...cell.installed].map((pair) => pair.join(" "))),
    listing("Lock (requirements.txt)", "the lock", cell.lock.map(textAt)),
    listing("Dockerfile", "the Dockerfile", cell.dockerfile ? [textAt(cell.dockerfile)] : []),
    further.length > 0 && [h("h3", "On other systems"), onOtherSystems(cell, further)],
    builds.length > 0 && [h("h3", `Builds of this torch for ${systemTitle(system)}`), buildsTable(builds, isGpu(cell.target) ? cell.target : chosenTarget())],
    checks.others,
  ];
}

function lackingOn(cell, system) {
  const there = resolvedFor(combinationOf(cell), system);
  return DATA.axes.filter((name) => goesWithout(there, name));
}

function commandLink(cell, machine = {}) {
  const versions = ["python", "torch"].filter((name) => cell.installed.has(name)).map((name) => [pickKey(name), versionOf(cell, name)]);
  return versions.length > 0 && h("p", h("a", { href: linkTo({ view: "versions", ...machine, ...Object.fromEntries(versions) }) }, "Get the command for your machine"));
}

const isOutranked = (cell) => answerOn(combinationOf(cell), cell.target) !== cell;

function twinLinks(cell) {
  const key = twinKey(cell);
  const twins = CELLS.filter((other) => other !== cell && other.heading === cell.heading && twinKey(other) === key);
  const link = (twin) => h("a", { href: cellLink(twin) }, twin.id);
  return twins.length > 0 && folded(`The same result in ${counted(twins.length, "other cell")}, on Python ${pythonsOf(twins)}`, () => h("ul", twins.map((twin) => h("li", link(twin)))));
}

function otherPythonLinks(cell) {
  const others = onOtherPythons(cell);
  const entry = (other) => h("li", verdictPill(other), " ", h("a", { href: cellLink(other) }, combination(other)), " ", h("span.muted", evidenceOf(other)));
  return others.length > 0 && [h("p", "The same releases ran there with another Python:"), h("ul", others.map(entry))];
}

function listing(title, name, lines) {
  return lines.length > 0 && folded(title, () => copyable(lines.join("\n"), name));
}

function installCommand(cell) {
  const where = `Install it in a new ${describe("python", versionOf(cell, "python"))} environment:`;
  const command = textAt(cell.install);
  return command && [h("p.muted", where), copyable(command, "the install command"), cell.verdict === "works-with-anyattn" && anyattnNote()];
}

function stages(cell) {
  if (!cell.method || cell.backend === "existing") return null;
  const lastBegun = STAGES.findLastIndex((name) => name in cell.stages);
  const stopped = { ran: STAGES.length, unresolvable: 0, "install-failed": 1, error: Math.max(lastBegun, 0) }[cell.status];
  function stage(name, place) {
    const trouble = cell.status === "error" ? "interrupted" : "failed";
    const state = place < stopped ? (cell.stages[name] ?? "done") : place === stopped ? trouble : "not reached";
    return h(place < stopped ? "li.done" : state === "failed" ? "li.failed" : "li", name, " ", h("span.muted", state));
  }
  return h("ol.stages", { "aria-label": "Stages" }, STAGES.map(stage));
}

function checkSections(cell) {
  function sectionOf(check) {
    if (check.isFault) return "fault";
    if (check.isFlaky) return "flaky";
    return check.ownName ? "own" : { broken: "usage", works: "sound", "not-run": "unknown" }[OUTCOMES[check.outcome][0]];
  }
  const sections = groupBy(cell.checks, sectionOf);
  const lines = (name) => paged(sections.get(name), (check) => checkLine(check, cell), 60);
  const open = (name, title, remark) => sections.has(name) && [h("h3", title), remark && h("p.muted", remark), lines(name)];
  const shut = (name, title) => sections.has(name) && folded(`${title} (${sections.get(name).length})`, () => lines(name));
  const kernels = unique(present(cell.checks.map((check) => check.kernel)));
  const others = [
    ownTests(cell),
    open("usage", "Pitfalls", "These lie with the calling code, so they do not count against the combination."),
    (sections.has("unknown") || sections.has("sound")) && h("h3", "Other checks"),
    shut("unknown", "No answer here"),
    shut("sound", "Passed or not affected"),
    kernels.length > 0 && h("p.muted", "Kernels that ran: ", h("code", kernels.join(", "))),
  ];
  const flaky = open("flaky", "Flaky", "These failed, and passed when they were run again. They do not count against the combination.");
  if (!DATA.project) return { faults: open("fault", "What counts against it", causeList(cell)), flaky, others };
  return { faults: sections.has("fault") && [h("h3", "What fails"), faultsByError(sections.get("fault"), cell)], flaky, others };
}

function causeList(cell) {
  const words = ({ suite, isKnown, brief }) => (isKnown ? h("a", { href: suiteLink(suite) }, brief) : brief);
  return cell.causes.map((cause, place) => [place > 0 && "; ", words(cause)]);
}

const checkName = (check) => check.ownName ?? `${check.suite} · ${check.test}`;

function checkLine(check, cell) {
  const suite = SUITES.get(check.suite);
  const fixed = check.role === "repro" && cell.checks.some(
    (other) => other.suite === check.suite && other.role === "fix" && other.outcome === "passed",
  );
  const remarks = [
    check.shapesOnly && "shapes and dtypes were checked, and no numbers",
    check.gap && `the simulator lacks ${check.gap}, which says nothing about the combination`,
    check.isShared && "ran once for the cell, since no device changes it",
    check.standIn && `stand-in: ${check.standIn}`,
    check.kernel && `kernel: ${check.kernel}`,
    fixed && check.outcome === "reproduced" && "its fix passed here",
  ];
  const name = check.role === "repro" ? suite.title : checkName(check);
  const needsAttention = check.isFault || check.isFlaky;
  return h(
    "div.check",
    outcomePill(check, cell),
    h(
      "div",
      ["repro", "fix"].includes(check.role) ? h("a", { href: suiteLink(suite.name) }, name) : name,
      check.message && h("div.message", check.message),
      present(remarks).length > 0 && h("div.muted", present(remarks).join(" · ")),
      check.traceback && folded("Traceback", () => copyable(check.traceback, "the traceback")),
      check.output && folded("Captured output", () => copyable(check.output, "the output")),
      needsAttention && check.rerun && copyable(check.rerun, "the command that reruns the test"),
    ),
  );
}
