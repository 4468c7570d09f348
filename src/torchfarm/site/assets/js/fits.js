// What `recommend --keep` offers for a system, a GPU and a driver. It repeats advice/machine_builds.py, machine_fit.py
// and recommendation.py, for a reader who lists no packages. A browser test holds the two equal.

const FITTING = new Map(DATA.fits.combinations.map((each) => [each.id, each]));
const USABLE = RANKING.usable;

function chosenMachine() {
  const [system, target] = [chosenSystem(), chosenTarget()];
  const driver = target === CPU ? null : chosenDriver();
  const capability = /^sm_\d+$/.test(target) ? target : null;
  const wantsCuda = target !== CPU && (Boolean(capability || driver) || system === "windows");
  return { system, target, driver, capability, wantsCuda };
}

const isObjectedTo = (build, { capability, driver }) => Boolean(objectionTo(build, capability ?? ALL, driver));

/** Linux's default build is recorded only once it has been measured. It is always one of upstream's CUDA builds. */
function defaultMayDo(torch, machine) {
  if (machine.system !== LINUX || defaultBuild(torch, LINUX)) return false;
  const withCuda = buildsOf(torch, LINUX).filter((build) => build.cuda);
  return withCuda.length ? !withCuda.some((build) => isObjectedTo(build, machine)) : !machine.driver;
}

function suits(build, machine) {
  return (build.cuda || !machine.wantsCuda) && !isObjectedTo(build, machine) && (!machine.capability || serves(build, machine.capability));
}

function buildFor(torch, machine) {
  return defaultMayDo(torch, machine) ? undefined : buildsOf(torch, machine.system).find((build) => suits(build, machine));
}

function defaultBuildStarts(torch, machine) {
  const [usual, anyGpu] = [defaultBuild(torch, LINUX), { ...machine, capability: null }];
  return usual ? !isObjectedTo(usual, anyGpu) : defaultMayDo(torch, anyGpu);
}

/** A run on the reader's own GPU outranks what is recorded about the kernels of the build that ran. */
function hasNoBuild(torch, ran, machine) {
  const ranThere = machine.system === LINUX && ran.onGpu && ran.target === machine.target;
  if (!buildsOf(torch, machine.system).length) return false;
  if (ranThere) return !defaultBuildStarts(torch, machine);
  return !defaultMayDo(torch, machine) && !buildFor(torch, machine);
}

function methodOnTarget({ ran, there, build, pins }, { target, capability }) {
  if (target === ALL || target === ran.target) return ran.method;
  if (USABLE.includes(there?.verdict)) return there.method;
  // No document says which GPUs a build of xformers serves.
  if (pins.has("xformers") || !build || !capability || !serves(build, capability)) return null;
  if (!there) return DATA.fits.simulated.includes(target) && !TRIED.includes(target) ? null : "documented";
  const usual = defaultBuild(build.torch, LINUX);
  return usual && serves(usual, capability) === false ? "documented" : null;
}

function pinsOn({ systems }, system, kept) {
  const [isResolved, own, more, unavailable] = systems[[...SYSTEMS.keys()].indexOf(system)] ?? [];
  if (!own || unavailable.some((name) => kept.includes(name))) return {};
  const pairs = (numbers) => numbers.map((number) => textAt(number).split(" "));
  return { isResolved, pins: new Map([...pairs(own), ...pairs(more).filter(([name]) => kept.includes(name))]) };
}

/** With the packages that the reader would end up with. */
function asTheirs(ran, pins, system) {
  const installed = new Map([...(system === LINUX ? ran.installed : [["python", ran.installed.get("python") ?? ""]]), ...pins]);
  return { ...ran, installed, requested: Object.fromEntries(Object.entries(ran.requested).filter(([name, value]) => installed.has(name) || value === ABSENT)) };
}

function fitOn(machine, kept, { cell: ran, awkward }) {
  const known = FITTING.get(ran.id);
  const { isWhole, age } = known;
  const { isResolved, pins } = pinsOn(known, machine.system, kept);
  const torch = publicOf(ran.installed.get("torch") ?? "");
  const build = buildFor(torch, machine);
  if (!pins || (!build && hasNoBuild(torch, ran, machine))) return null;
  if (ran.installed.has("xformers") && !pins.has("xformers") && (isWhole || ran.verdict !== "works")) return null;
  const needsAnotherBuild = build?.indexUrl && (machine.capability || machine.driver);
  if (isWhole && (machine.system !== LINUX || needsAnotherBuild)) return null;
  const onGpus = known.onGpus[Number(pins.has("xformers"))].map((place) => CELLS[place]);
  const fit = { ran, pins, build, isWhole, age, onGpus, there: onGpus.find((cell) => cell.target === machine.target) };
  const onTarget = methodOnTarget(fit, machine);
  if (!onTarget) return null;
  const verdict = fit.there?.verdict === "works-with-anyattn" ? fit.there.verdict : ran.verdict;
  return {
    ...fit,
    cell: { ...(isWhole ? ran : asTheirs(ran, pins, machine.system)), verdict },
    method: isResolved && (machine.system === LINUX || onTarget === "documented" ? onTarget : "resolved"),
    awkward: awkward + Number(onTarget === "documented"),
    failsOnEveryGpu: machine.target === ALL && onGpus.length > 0 && onGpus.every((cell) => cell.verdict === "broken"),
  };
}

/** Newest first, but what is only documented comes last. */
function fitsOn(machine, kept) {
  if (DATA.builds.jetsons.includes(machine.target) || predatesGpu(machine.driver, machine.target)) return [];
  const among = [...candidatesOn(machine.target), ...(isGpu(machine.target) ? candidatesOn(CPU) : [])];
  const found = groupBy(present(among.map((candidate) => fitOn(machine, kept, candidate))), (fit) => fit.ran.id);
  const preferring = (fits, isBetter) => (fits.some(isBetter) ? fits.filter(isBetter) : fits);
  let fits = preferring([...found.values()].map(([first]) => first), (fit) => fit.method);
  if (machine.system !== LINUX && machine.wantsCuda) fits = preferring(fits, (fit) => fit.build);
  const releasesOf = ({ ran }) => `${ran.installed.get("torch")} ${ran.installed.get("xformers")}`;
  const newestFirst = [...new Set(sortedBy(fits, (fit) => [fit.age]).map(releasesOf))];
  const ranElsewhere = (fit) => ![ALL, fit.ran.target].includes(machine.target);
  return sortedBy(fits, (fit) => [Number(fit.method === "documented"), newestFirst.indexOf(releasesOf(fit)), Number(ranElsewhere(fit)), fit.age]);
}

const brokenPins = ({ cell }, picked) => [...picked].filter(([name, version]) => !same(name, version, cell.installed.get(name) ?? ABSENT));

/** The offers that keep every picked version; then, unless the best simply works, those that give up the fewest. */
function recommend(machine, picked) {
  const start = new Map([...picked].filter(([name]) => name !== "triton" || machine.system === LINUX));
  const among = fitsOn(machine, [...picked.keys()].filter((name) => name !== "python" && picked.get(name) !== ABSENT));
  const offers = nearest(among.filter((fit) => !brokenPins(fit, picked).length), start);
  if (offers[0]?.cell.verdict === "works") return { offers, others: [] };
  const others = nearest(among, picked).filter((offer) => brokenPins(offer, picked).length && (!offers.length || offer.cell.verdict === "works"));
  return { offers, others: sortedBy(others, (offer) => [brokenPins(offer, picked).length]) };
}
