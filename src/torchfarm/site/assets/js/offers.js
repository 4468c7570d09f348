// The picker's offers: what is known of each on the reader's machine, by which method, and how to install it.

const MOST_OFFERS = 3;

function changesInWords({ changes, build }) {
  const steps = [...changes].map(([name, [now, then]]) => `${packageName(name)} ${now} → ${shorten(name, then)}`);
  const words = steps.length ? `Change ${steps.join(", ")}` : "Keeps every version you gave";
  return build?.indexUrl ? `${words}, with torch's ${build.index} build` : words;
}

const gapsOf = (cell) => cell.verdict === "works-with-anyattn" && ["Without anyattn, these fail:", whatBreaks(cell)];
const onEachTarget = (cell) => targetStrip(cell) || (DATA.hasGpus && !cell.onGpu && h("p.muted", "It ran on no GPU."));

function offersOfAProject({ system, target }, picked, there) {
  const offers = nearest(candidatesOn(target), picked).slice(0, MOST_OFFERS);
  const card = (offer) => {
    const { cell, untested } = offer;
    return h("div.card", picked.size > 0 && h("h3", changesInWords(offer)), cellLine(cell, gapsOf(cell)), target === ALL && onEachTarget(cell), untestedNote(untested), installCommand(cell));
  };
  return [
    h("h2", `${picked.size ? "Nearest" : "Newest"} that works${there}${system === LINUX ? "" : ", under Linux"}`),
    offers.length ? offers.map(card) : h("p.empty", `No combination here was seen to work${there}.`),
  ];
}

function machineInWords({ system, target, driver }) {
  const gpu = target === CPU ? system !== MACOS && "no GPU" : target !== ALL && fullTitle(target);
  return present([system !== LINUX && systemTitle(system), gpu, driver && `driver ${driver}`]).join(", ");
}

function hintWithoutOffers({ target, driver }) {
  if (DATA.builds.jetsons.includes(target)) return " Nothing is known of the builds for a Jetson, which come from NVIDIA.";
  if (predatesGpu(driver, target)) return ` This GPU needs driver ${firstDriverFor(target)} or later.`;
  return driver ? " Its builds may all need a newer driver: leave the driver out to see." : "";
}

/** A gap in the records, which is no proof that there is no such build. */
function aboutUnrecordedBuilds({ system, wantsCuda }, picked) {
  if (system === LINUX || !wantsCuda || !picked.size) return "";
  const theirs = CELLS.filter((cell) => cell.installed.has("torch") && !brokenPins({ cell }, picked).length);
  const torches = unique(theirs.map((cell) => publicOf(cell.installed.get("torch"))));
  if (!torches.length || torches.some((torch) => buildsOf(torch, system).some((build) => build.cuda))) return "";
  return ` No CUDA build of torch ${torches.join(" or ")} is recorded for ${systemTitle(system)}, so it is not known whether there is one.`;
}

function offersFor(machine, picked) {
  const { offers, others } = recommend(machine, picked);
  const there = machineInWords(machine) && ` on ${machineInWords(machine)}`;
  const cards = (each, most) => each.slice(0, most).map((offer) => offerCard(offer, picked, machine));
  const hint = hintWithoutOffers(machine);
  const verb = machine.system === LINUX ? "was seen to work" : "is known to suit you";
  return [
    h("h2", `Recommended${there}`),
    !offers.length && h("p.empty", `No combination here${picked.size ? " with your versions" : ""} ${verb}${there}.${aboutUnrecordedBuilds(machine, picked)}${others.length ? " The nearest:" : hint}`),
    cards(offers, others.length ? 1 : MOST_OFFERS),
    offers.length > 0 && others.length > 0 && h("h2", "Without anyattn"),
    cards(others, offers.length ? 1 : MOST_OFFERS),
    h("p.muted", "The same in a terminal:"),
    h("p", h("code", { id: "as-a-command" }, recommendCommand(machine, picked))),
  ];
}

function recommendCommand({ system, target, driver }, picked) {
  const gpu = target !== ALL && system !== MACOS && ["--gpu", target === CPU ? "none" : target];
  const keeps = [...picked].map((pin) => ["--keep", pin.join("==")]);
  return present(["torchfarm", "recommend", "--os", system, gpu, driver && ["--driver", driver], keeps]).map(shellWord).join(" ");
}

function offerCard(offer, picked, machine) {
  const { ran, cell, untested } = offer;
  const command = commandFor(offer, machine);
  const needsAnyattn = [ran, offer.there].some((each) => each?.verdict === "works-with-anyattn");
  return h(
    "div.card",
    { "data-cell": ran.id },
    picked.size > 0 && h("h3", changesInWords(isAsItRan(offer, machine.system) ? { changes: offer.changes } : offer)),
    resultsOf(offer, machine),
    machine.target === ALL && machine.system === LINUX && onEachTarget(ran),
    untestedNote(unique([...untested, ...DATA.companions.filter((name) => cell.installed.has(name) && !ran.installed.has(name))])),
    command && [h("p.muted", `Install it in a new ${describe("python", versionOf(ran, "python"))} environment:`), copyable(command, "the install command")],
    [aboutTheBuild(offer, machine), aboutCompanions(offer, machine, command)].filter(Boolean).map((note) => h("p.muted", note)),
    needsAnyattn && anyattnNote(),
  );
}

/** The first line is about their machine. It is green only where just this ran there. */
function resultsOf(offer, { system, target }) {
  const { ran, there, method, cell, build } = offer;
  const onTheirGpu = method !== "documented" && there !== ran && USABLE.includes(there?.verdict) && there;
  const lines = present([onTheirGpu, ran]).map((each) => cellLine(each, gapsOf(each)));
  if (isAsItRan(offer, system) && method !== "documented") return [lines, onTheirGpu && h("p.muted", "The GPU's result is that of the same releases with another Python.")];
  const names = unique([...PACKAGES.slice(0, 3), ...DATA.companions]).filter((name) => cell.installed.has(name));
  const isResolved = system !== LINUX && method;
  // Only the default index was asked.
  const { name: state, symbol, label } = VERDICTS.get(isResolved && !build?.indexUrl ? "installs" : "not-run");
  const versions = names.map((name) => describe(...withLabel([name, shorten(name, cell.installed.get(name))], build))).join(" · ");
  const onTheirSystem = isResolved ? `The default index's releases resolve for ${systemTitle(system)}.` : `It was not resolved for ${systemTitle(system)}.`;
  const lacksXformers = ran.installed.has("xformers") && !cell.installed.has("xformers");
  return [
    h("div.line", h(`span.pill.${state}`, `${symbol} ${label}`), h("strong", versions)),
    system !== LINUX && state !== "installs" && h("p.muted", onTheirSystem),
    lacksXformers && h("p.muted", `It leaves out xformers, which has no wheel for ${systemTitle(system)}.`),
    method === "documented" && h("p.muted", `It was not run on ${fullTitle(target)}, for which this build has code.`),
    h("p.muted", "What ran instead, on Linux and with the default build:"),
    lines,
  ];
}

function aboutTheBuild(offer, machine) {
  const torch = publicOf(offer.ran.installed.get("torch") ?? "");
  const build = isAsItRan(offer, machine.system) ? defaultBuild(torch, LINUX) : offer.build;
  if (machine.target === CPU || !torch) return null;
  if (!build && machine.system !== LINUX) return `No CUDA build of torch ${torch} is recorded for this system, and the default one may use no GPU.`;
  if (!build) return machine.driver && `Which driver torch ${torch} needs is not recorded.`;
  if (!build.cuda) return "This build of torch has no CUDA. If you have an NVIDIA GPU, pick it above.";
  return present([
    `The ${build.index} build is for CUDA ${build.cuda}, with code for ${build.architectures ? `GPUs ${gpusOf(build)}` : "GPUs that are not known"} (${METHODS[build.method]}).`,
    build.oldestDriver && `It needs driver ${neededDriver(build, machine.target)} or later.`,
    needsItsOwnXformers(offer) && "xformers must come from that index too, which was not checked. If it is not there, uninstall it.",
  ]).join(" ");
}

function aboutCompanions({ ran, build }, { system }, command) {
  const releaseOf = (name) => pinsOn(FITTING.get(ran.id), system, [name]).pins?.get(name);
  const left = DATA.companions.filter((name) => !command.includes(`${name}==`) && pickedVersions().get(name) !== ABSENT && releaseOf(name));
  const words = left.map((name) => requirement(withLabel(onIndexOf([name, releaseOf(name)], build), build)));
  return left.length > 0 && [`If you use ${left.join(" or ")}, add `, h("code", words.join(" ")), " to keep it in step."];
}
