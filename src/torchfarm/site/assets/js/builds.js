// torch's builds: the CUDA version, GPUs and oldest driver of each, and how that is known.

const DEFAULT_INDEX = "default";
const BUILDS = DATA.builds.releases.map(([torch, kind]) => ({ torch, ...DATA.builds.kinds[kind] }));
const BUILDS_OF = groupBy(BUILDS, (build) => `${build.torch} ${build.system}`);
const METHODS = { measured: "measured", documented: "from upstream's documents" };

const buildsOf = (torch = "", system) => BUILDS_OF.get(`${publicOf(torch)} ${system}`) ?? [];
const defaultBuild = (torch, system) => buildsOf(torch, system).find((build) => build.index === DEFAULT_INDEX);
const isGpu = (target) => target !== ALL && target !== CPU;
const hasNoKernels = (cell) => cell.causes.some(({ suite }) => DATA.gates.includes(suite));
const numbersIn = (version) => (version.match(/\d+/g) ?? []).map(Number);

/** As far as the version is given: 525 is at least 525.60.13. */
function driverIsAtLeast(driver, oldest) {
  const given = numbersIn(driver);
  const needed = numbersIn(oldest).slice(0, given.length);
  return (needed.map((part, place) => given[place] - part).find(Boolean) ?? 0) >= 0;
}

/** Null if not known. */
const serves = (build, target) => (build.drivers && DATA.builds.gpus.includes(target) ? target in build.drivers : null);
const oldestDriver = (build, target) => build.drivers?.[target] ?? build.oldestDriver;

/** Why the reader cannot use a build, or nothing. */
function objectionTo(build, target, driver) {
  if (isGpu(target) && serves(build, target) === false) return build.cuda ? "no code for your GPU" : "no GPU support";
  const oldest = oldestDriver(build, target);
  return driver && oldest && !driverIsAtLeast(driver, oldest) ? "needs a newer driver" : "";
}

/** PyTorch's own builds that are known to serve a GPU which the default build does not. Null where that one does. */
function otherBuildsFor(torch, target, isShut = false) {
  const [system, driver] = [chosenSystem(), chosenDriver()];
  const fits = (build) => (isGpu(target) ? serves(build, target) : build.cuda) && !objectionTo(build, target, driver);
  const usual = defaultBuild(torch, system);
  if (target === CPU || system === MACOS || (!usual && !isShut)) return null;
  if (usual?.cuda && !objectionTo(usual, target, driver)) return null;
  return buildsOf(torch, system).filter((build) => build !== usual && fits(build));
}

/** Under a release's name in the grid. */
function buildHint(torch, target, cells) {
  const others = torch && otherBuildsFor(torch, target, cells.some(hasNoKernels));
  if (!others) return null;
  const names = others.map((build) => build.index).join(" or ");
  const words = names ? `${isGpu(target) || chosenDriver() ? "needs" : "for a GPU:"} ${names}` : "no build known for your machine";
  return h("small.hint", h("a", { href: linkTo({ view: "builds", torch }), title: `The builds of torch ${torch}` }, words));
}

function defaultBuildInWords(torch, system) {
  const build = defaultBuild(torch, system);
  if (!build) return "";
  const kind = build.cuda ? `built for CUDA ${build.cuda}` : "built without CUDA";
  return `The default index's torch is ${kind} there (${METHODS[build.method]}).`;
}

function buildsView(state) {
  const [system, only] = [chosenSystem(), state.get("torch")];
  const builds = BUILDS.filter((build) => build.system === system && (!only || covers(publicOf(only), build.torch)));
  return [
    h("h1", `Builds of torch${only ? ` ${only}` : ""} for ${systemTitle(system)}`),
    h("p.muted", "Plain pip installs the default build. The others are on PyTorch's own index. ", only && h("a", { href: linkWith({ torch: null }) }, "Show every release.")),
    builds.length ? buildsTable(builds, chosenTarget()) : h("p.empty", "No such build is known."),
    h("p.caveat", "A GPU runs the code of its own major version, up to its minor one. The oldest drivers are from NVIDIA's documents."),
  ];
}

function buildsTable(builds, target) {
  const driver = chosenDriver();
  const judges = (isGpu(target) || driver) && chosenSystem() !== MACOS;
  function row(build, place) {
    const objection = judges && objectionTo(build, target, driver);
    return h(
      place ? "tr" : "tr.first",
      h("th", { scope: "row" }, place ? h("span.unseen", build.torch) : build.torch),
      h("td", h("code", { title: build.indexUrl }, build.index)),
      judges && h("td", objection ? h("span.muted", `✗ ${objection}`) : fitOf(build, target, driver)),
      h("td", build.cuda ?? "none"),
      h("td", gpusOf(build)),
      h("td", build.cuda && (build.oldestDriver ?? "not known")),
      h("td", METHODS[build.method], build.sources.map(documentLink)),
    );
  }
  const titles = present(["torch", "Build", judges && "For you", "CUDA", "Has code for", "Oldest driver", "Method"]);
  const releases = [...groupBy(builds, (build) => build.torch).values()].reverse();
  const defaultFirst = (each) => sortedBy(each, (build) => [Number(build.index !== DEFAULT_INDEX), Number(build.cuda)]);
  const head = h("thead", h("tr", titles.map((title) => h("th", { scope: "col" }, title))));
  return h("div.scrolls", h("table.builds", head, releases.map((each) => h("tbody", defaultFirst(each).map(row)))));
}

/** Code for a GPU is no test on it, so this is never green. */
function fitOf(build, target, driver) {
  if (!build.cuda) return h("span.muted", "needs no driver");
  const isKnown = (!isGpu(target) || serves(build, target)) && (!driver || oldestDriver(build, target));
  return isKnown ? h("span.pill.installs", "○ fits") : h("span.muted", "? not known");
}

function gpusOf({ architectures, cuda }) {
  if (!cuda) return "";
  const readable = (code) => code.replace(/^sm_(\d+)(\d)/, "$1.$2").replace(/^compute_(\d+)(\d)/, "PTX\u00a0$1.$2");
  return architectures ? architectures.map(readable).join(", ") : "not known";
}

function documentLink(address, place) {
  return /^https:\/\//.test(address) && [" ", h("a", { href: address, rel: "noreferrer", title: address }, `[${place + 1}]`)];
}
