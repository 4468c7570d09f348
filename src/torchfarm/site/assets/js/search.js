// The search box: `diagnose`'s answers for a pasted error, and a few words against what was recorded.

// An error's message is at the end of what people paste.
const LONGEST_QUERY = BOOK.traceback + BOOK.message;
const LONGEST_QUESTION = 120;
const ABOUT_BUILDS = ["kernels", "driver", "cpu-build"];

function searchView(state) {
  const text = state.get("q");
  return [h("h1", "Search"), awaited(diagnose(text).then((diagnosis) => searchResults(flatten(text), diagnosis)))];
}

/** The checks and cells whose recorded text holds the query, or is held by it. */
function recordedWith(query) {
  const lower = query.toLowerCase();
  const searched = new Map();
  const contains = (text) => {
    if (text && !searched.has(text)) searched.set(text, flatten(text).toLowerCase().includes(lower));
    return searched.get(text);
  };
  const isPasted = (message) => message?.length > 20 && lower.length > 20 && lower.includes(flatten(message).toLowerCase());
  const checks = new Set(CHECKS.filter((check) => contains(check.message) || contains(check.traceback) || isPasted(check.message)));
  const holdsIt = (cell) => cell.checks.some((check) => checks.has(check)) || [cell.id, cell.reason, textAt(cell.log)].some(contains);
  function note(cell) {
    const message = cell.checks.find((check) => checks.has(check))?.message || (contains(cell.reason) && cell.reason);
    const isPitfall = cell.checks.some((check) => checks.has(check) && check.outcome === "reproduced" && !check.isFault);
    return [isPitfall && h("div.muted", "A pitfall of calling code, which does not count against the combination:"), message && h("div.message", message)];
  }
  return { checks: [...checks], cells: standing(chosenTarget()).filter(holdsIt), note };
}

/** Failures that have the words of a short query. That is no diagnosis, and each says so. */
function relatedTo(query, checks) {
  function how(suite) {
    if (checks.some((check) => check.suite === suite.name && check.outcome === "reproduced")) return "A recorded error has these words";
    const description = `${suite.name} ${suite.title} ${suite.cause ?? ""} ${suite.remedy ?? ""}`.toLowerCase();
    return query.toLowerCase().split(" ").every((word) => description.includes(word)) && "Its description has these words";
  }
  const related = FAILURES.map((suite) => [suite, how(suite)]).filter(([, words]) => words);
  return sortedBy(related, ([suite]) => [-sightingsOf(suite.name).affected.length]);
}

function searchResults(query, { matches, hints, doubts, unexplained, isCutOff }) {
  const { checks, cells, note } = recordedWith(query);
  const isAnError = matches.length > 0 || doubts.length > 0 || Boolean(unexplained);
  const undecided = ({ knowledge }) => [knowledge, `The message fits, but other failures can give it too${knowledge.ask ? `. Look at ${knowledge.ask}` : ""}`];
  const leads = isAnError ? doubts.filter(({ fit }) => fit === "undecided").map(undecided) : relatedTo(query, checks);
  const name = !isAnError && query.length <= LONGEST_QUESTION && nameAskedIn(query);
  const failureCount = matches.length + leads.length;
  const hasKnownOnes = !DATA.project || FAILURES.length > 0;
  const knownOnes = hasKnownOnes ? `${counted(failureCount, "known failure")} and ` : "";
  const cellCount = unique(cells.map((cell) => cell.id)).length;
  const cards = [...matches.map(matchCard), ...leads.map(leadCard)];
  const advisesAnyattn = [...matches, ...leads.map(([suite]) => suite)].some(({ remedy }) => remedy?.includes("anyattn"));
  return [
    hasKnownOnes && unexplained && noMatch(unexplained, hints[0], matches.length > 0),
    hasKnownOnes && isCutOff && h("p.notice", { id: "cut-off" }, "The last traceback is cut off before its error, which may be another one. Paste it to its end."),
    name && nameCard(name),
    !(name && !failureCount && !cellCount) && h("p.muted", { role: "status" }, `${knownOnes}${counted(cellCount, "cell")} ${knownOnes || cellCount !== 1 ? "fit" : "fits"}.`),
    !failureCount && !cells.length && !name && !(hasKnownOnes && unexplained) && h("p.empty", "Nothing matches. Paste the whole error, with its traceback. For a list of packages, see ", h("a", { href: linkTo({ view: "versions" }) }, "Your versions"), "."),
    h(
      "div.columns",
      cards.length > 0 && h("section", { id: "found-failures" }, h("h2", "Known failures"), paged(cards, (card) => card, 5), advisesAnyattn && anyattnNote()),
      cells.length > 0 && h("section", { id: "found-cells" }, h("h2", "Cells"), paged(alike(sortedBy(cells, newestFirst)), ([cell, ...others]) => cellLine(cell, note(cell), others), 8)),
    ),
    isAnError && !DATA.project && h("div.muted.getting", prose("This page reads the error alone. `torchfarm diagnose` also reads your versions and your machine from the text, checks them, and gives the install command.")),
  ];
}

function noMatch(error, hint, othersMatch) {
  return h(
    "div.notice",
    { id: "unexplained" },
    h("strong", "No known failure matches this error."),
    h("div.message", error),
    hint && prose(`In general: ${hint.cause} ${hint.remedy}`),
    othersMatch && h("p", "What follows is about other lines of the text."),
  );
}

function matchCard({ id, knowledge, isGeneral, title, cause, remedy, facts, evidence, releases, lookups }) {
  const basis = isGeneral ? [h("span", "A general rule matches")] : [h("span", "Its signature matches"), h("span", extent(id)), sourceLink(knowledge)];
  return h(
    "div.card.match",
    { "data-id": id },
    h("h3", isGeneral ? title : h("a", { href: suiteLink(id) }, title)),
    h("p.muted.facts", knowledge.harmless && h("span", "Harmless"), basis),
    h("div.message.muted", evidence[0]),
    h("div.cause", prose([cause, ...facts].join(" ").trim())),
    releases?.size > 0 && releaseChips(releases),
    h("div.remedy", prose(remedy)),
    BUILDS.length > 0 && chosenSystem() !== MACOS && lookups.some((name) => ABOUT_BUILDS.includes(name)) && buildsForTheReader(),
  );
}

/** By the machine that was picked above, since the page reads none from the text. */
function buildsForTheReader() {
  const machine = { ...chosenMachine(), wantsCuda: true };
  const link = h("a", { href: linkTo({ view: "versions" }) }, "Get the install command.");
  if (!machine.capability && !machine.driver) return h("p.notice", "Pick your system, GPU and driver above to see the builds that serve them.");
  const onSystem = BUILDS.filter((build) => build.system === machine.system);
  function releasesOf([index, builds]) {
    const releases = runsOf(builds.filter((build) => suits(build, machine)).map((build) => build.torch), builds.map((build) => build.torch));
    return releases && `${releases} from ${index === DEFAULT_INDEX ? "the default index" : index}`;
  }
  const serving = present([...groupBy(onSystem, (build) => build.index)].sort(([one], [other]) => one.localeCompare(other)).map(releasesOf));
  const whose = machineInWords(machine) + (machine.system === LINUX ? ", on Linux" : "");
  return h("p.notice", serving.length ? [`For ${whose}: torch ${serving.join("; ")}. `, link] : `No recorded build serves ${whose}.`);
}

function leadCard([suite, words]) {
  const title = h("h3", h("a", { href: suiteLink(suite.name) }, suite.title));
  return h("div.card", title, h("p.muted.facts", h("span", words), h("span", extent(suite.name))), prose(suite.remedy));
}
