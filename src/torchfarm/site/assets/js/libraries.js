// The newest release of each library that works with each torch, and the runs that show it.

const JOB_LOOKS = {
  works: ["works", "✓"],
  launches: ["installs", "○"],
  imports: ["installs", "○"],
  fails: ["broken", "✗"],
  "none-works": ["broken", "✗"],
  "none-installs": ["not-installable", "⊘"],
  "no-kernels": ["not-installable", "⊘"],
  "no-answer": ["not-run", "?"],
};

function librariesView(state) {
  const render = (data) => librariesPage(data, state);
  return DATA.libraries?.file ? awaited(loaded(DATA.libraries.file, JSON.parse).then(render)) : render(DATA.libraries);
}

function librariesPage(data, state) {
  const heading = h("h1", "The newest release that works with each torch");
  if (!data) return [heading, h("p.empty", "No library was searched for this report.")];
  const wanted = chosenTarget();
  const isSearched = data.targets.some(({ name }) => name === wanted);
  const targets = data.targets.filter(({ name }) => !isSearched || name === wanted);
  const isOpen = (search) => search.library === state.get("library") && series(search.torch) === state.get("torch");
  return [
    heading,
    h("p.muted", data.method),
    chosenSystem() !== LINUX && h("p.notice", `None of this ran on ${systemTitle(chosenSystem())}.`),
    wanted !== ALL && !isSearched && h("p.notice", `The libraries were not run on ${gpuAsNamed()}. These results are of other devices.`),
    librariesTable(data, targets, isOpen),
    librariesLegend(targets),
  ];
}

function librariesTable(data, targets, isOpen) {
  const libraries = unique(data.searches.map((search) => search.library)).sort();
  const title = (library) => h("th", { scope: "col" }, library, h("small.muted", `latest ${data.searches.find((each) => each.library === library).latest}`));
  function row([torch, searches]) {
    const [first, open] = [searches[0], searches.find(isOpen)];
    const shut = targets.filter(({ name }) => searches.some((search) => search.answers[name]?.[1] === "no-kernels"));
    const name = h("th", { scope: "row" }, torch, h("small.muted", `Python ${first.python}`));
    const cell = (library) => h("td", libraryAnswers(searches.find((each) => each.library === library), targets, data, open));
    const without = h("td.muted", { colspan: libraries.length }, `⊘ The default build of torch ${first.torch} has no kernels for this GPU.`);
    const isShut = shut.length === targets.length || onChosenGpu(first.torch).some(hasNoKernels);
    const lacking = !isShut && shut.length > 0 && h("small.muted", `not on ${shut.map((each) => each.title).join(", ")}`);
    if (lacking) name.append(lacking);
    return [
      h("tr", name, isShut ? without : libraries.map(cell)),
      open && h("tr.open", h("td", { colspan: libraries.length + 1 }, searchCard(open, data))),
    ];
  }
  const head = h("thead", h("tr", h("th", { scope: "col" }, "torch"), libraries.map(title)));
  return h("div.scrolls", h("table.libraries", head, h("tbody", [...groupBy(data.searches, (search) => series(search.torch))].map(row))));
}

/** The table's results for a torch without xformers on the reader's GPU, which the libraries may not have run on. */
function onChosenGpu(torch) {
  const cells = isGpu(chosenTarget()) ? standing(chosenTarget(), HOME) : [];
  return cells.filter((cell) => cell.onGpu && cell.versions.torch === torch && !cell.forced && !hasXformers(cell));
}

function jobLook(outcome, names) {
  return `${JOB_LOOKS[outcome][0]}${names.some((name) => name !== CPU) && !["no-answer", "none-installs"].includes(outcome) ? ".simulated" : ""}`;
}

/** One pill for the targets that share a release. Its mark is the weakest of theirs. */
function libraryAnswers(search, targets, data, open) {
  const answered = targets.filter(({ name }) => search?.answers[name] && search.answers[name][1] !== "no-kernels");
  if (!answered.length) return h("span.pill.not-run", "? not run");
  const alike = [...groupBy(answered, ({ name }) => search.answers[name][0]).entries()];
  function pill([version, together], place) {
    const outcomes = together.map(({ name }) => search.answers[name][1]);
    const outcome = ["no-answer", "launches", "works"].find((each) => outcomes.includes(each)) ?? outcomes[0];
    const attributes = {
      id: `library-${search.library}-${series(search.torch)}-${place}`,
      href: linkWith(search === open ? { library: null, torch: null } : { library: search.library, torch: series(search.torch) }),
      title: together.map(({ title }, number) => `${title}: ${data.words[outcomes[number]]}`).join("; "),
      "aria-expanded": String(search === open),
    };
    const look = `a.pill.${jobLook(outcome, together.map(({ name }) => name))}${version === search.latest ? ".latest" : ""}`;
    const where = alike.length > 1 && h("small.muted", together.map(({ title }) => title).join(", "));
    const meantFor = search.trials.find((trial) => trial.version === version)?.asks_for;
    return h("div", h(look, attributes, `${JOB_LOOKS[outcome][1]} ${version ?? "none"}`), where, meantFor && h("small.muted", `meant for ${meantFor}`));
  }
  return alike.map(pill);
}

function librariesLegend(targets) {
  const entry = (look, symbol, words) => h("span", h(`span.swatch.${look}`, symbol), words);
  const simulated = targets.filter(({ name }) => name !== CPU).map(({ title, cards }) => `${title} (${cards})`);
  return h(
    "div.legend",
    entry("works", "✓", "did its job"),
    entry("installs", "○", "its kernels launch; on a CPU, it imports"),
    entry("broken", "✗", "no release that was tried works"),
    entry("not-installable", "⊘", "no release installs"),
    h("span", h("strong", "bold"), "the latest release"),
    simulated.length > 0 && entry("evidence.simulated", "", `simulated ${simulated.join(", ")}`),
  );
}

function searchCard(search, data) {
  const titleOf = (name) => data.targets.find((each) => each.name === name).title;
  function finding({ outcome, targets, message, traceback }) {
    const pill = h(`span.pill.${jobLook(outcome, targets)}`, `${JOB_LOOKS[outcome][1]} ${data.words[outcome]}`);
    const isExplained = message && outcome !== "imports";
    return h("div", pill, " ", h("span.muted", targets.map(titleOf).join(", ")), isExplained && h("div.message", message), isExplained && traceback && folded("Traceback", () => h("pre", traceback)));
  }
  function trial({ version, findings, limits, beside, asks_for: asksFor }) {
    const notes = [asksFor && `It is meant for ${asksFor}.`, limits.length > 0 && `Held back: ${limits.join(" ")}`];
    const others = folded("Installed with it", () => h("p", Object.entries(beside).map((pair) => pair.join(" ")).join(", ")));
    return { version, lines: [h("dt", version), h("dd", findings.map(finding), present(notes).map((note) => h("div.muted", note)), others)] };
  }
  const passedOver = ({ oldest, newest, reason }) => ({ version: newest, lines: [h("dt.muted", unique([oldest, newest]).join(" to ")), h("dd.muted", `Not run: ${reason}.`)] });
  const releases = sortedBy([...search.trials.map(trial), ...search.passed_over.map(passedOver)], ({ version }) => [...numbersIn(version), 0, 0].map((part) => -part));
  const gpu = isGpu(chosenTarget()) ? ` --gpu ${chosenTarget()}` : "";
  const tritonFails = chosenSystem() === LINUX && onChosenGpu(search.torch).some((cell) => partOf(cell, "compile").verdict === "broken");
  return h(
    "div.card",
    h("h3", `${search.library} with torch ${search.torch}`),
    h("p.muted", `${search.job}. Run on ${search.date.slice(0, 10)}.`),
    h("dl", releases.map(({ lines }) => lines)),
    tritonFails && h("p.notice", `This torch's triton fails other checks on ${gpuAsNamed()}, so torch.compile may not work.`),
    h("p", "For the install command:"),
    copyable(`torchfarm recommend --os ${chosenSystem()}${gpu} --keep torch==${series(search.torch)} --keep ${search.library}${tritonFails ? " --keep triton==none" : ""}`, "the command"),
  );
}
