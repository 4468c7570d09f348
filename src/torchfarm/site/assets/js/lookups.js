// Picks among a rule's cases. It repeats the lookups of advice/general, for a text that tells no versions.

const knownDistribution = (module) => (Object.hasOwn(BOOK.distributions, module) ? BOOK.distributions[module] : null);
const nameOfImport = (module) => knownDistribution(module) ?? module.replaceAll("_", "-").toLowerCase();

/** The name, if on the package index it may be another project's. */
const unvouched = (name) => (name === BOOK.unnamed || Object.values(BOOK.distributions).includes(name) ? null : name);

/** Neighbours are joined, as in "1.12.1 to 2.3.1, 2.6.0". `inOrder` holds all releases. */
function runsOf(chosen, inOrder) {
  const runs = [[]];
  for (const release of inOrder) {
    if (chosen.includes(release)) runs.at(-1).push(release);
    else runs.push([]);
  }
  return runs.filter((run) => run.length).map((run) => (run.length > 1 ? `${run[0]} to ${run.at(-1)}` : run[0])).join(", ");
}

function askerAmong(frames) {
  const frame = frames.findLast(({ name }) => !BOOK.goBetweens.includes(name));
  if (!frame) return { title: "the calling code" };
  if (frame.installed === "torch" && frame.file === "serialization.py" && frame.name !== "<module>") return { title: "the calling code", isUnpickling: true };
  return { title: frame.distribution ?? frame.plugIn ?? frame.file, distribution: frame.distribution };
}

/** A library may catch the error and raise it again in its own words. */
function firstAsker({ groups, passage }) {
  const name = groups.name ?? groups.attribute ?? groups.module ?? groups.owner;
  return askerAmong(framesOf(passage.traceback.split(` '${name}'`)[0]));
}

function questionAbout(path, found, hit) {
  const [has, lacks, unknown] = ["has", "lacks", "unknown"].map((state) => inState(found, state));
  const [asker, known] = [firstAsker(hit), without([...found.keys()], unknown)];
  const values = { package: packageOf(path), path, asker: asker.title, having: runsOf(has, known), lacking: runsOf(lacks, known) };
  const facts = present([has.length > 0 && ["releases-with-name", lacks.length > 0 && "releases-without-name"]]);
  const ruling = (name, more) => ({ case: name, values: { ...values, ...more }, facts, releases: found, importName: unvouched(asker.distribution) });
  return { path, has, lacks, unknown, known, asker, ruling, package: values.package };
}

async function missingName(hit) {
  const { module, owner, name } = hit.groups;
  const found = await (module ? modulePresence(module) : namePresence(owner, name));
  const question = questionAbout(module ?? `${owner}.${name}`, found, hit);
  if (question.asker.isUnpickling) return question.ruling("name-in-checkpoint");
  if (question.asker.distribution === question.package) return question.ruling("name-mixed-install");
  if (!question.has.length) return inNoRelease(question);
  const ruling = await (question.lacks.length ? upOrDown(question) : althoughItIsThere(question, hit));
  const movesTriton = question.package === "triton" && BOOK.moveThePackage.includes(ruling.case);
  return movesTriton ? { ...ruling, facts: [...ruling.facts, "triton-pinned"] } : ruling;
}

async function missingMethod(hit) {
  const { type, name } = hit.groups;
  const owner = BOOK.classes[type] ?? `torch.${type}`;
  const question = questionAbout(`${owner}.${name}`, await namePresence(owner, name), hit);
  return question.has.length && question.lacks.length ? upOrDown(question) : null;
}

function missingArgument({ groups, passage }) {
  const added = BOOK.added[`${groups.function}(${groups.name})`];
  if (!added || (groups.function === "load" && !passage.whole.includes("torch"))) return null;
  const [name, release] = added.split(" ");
  const asker = askerAmong(framesOf(passage.traceback).filter((frame) => frame.installed !== name));
  return { case: "argument-not-yet", values: { package: name, release, asker: asker.title } };
}

function missingNameElsewhere(hit) {
  const [asker, { groups }] = [firstAsker(hit), hit];
  const name = nameOfImport(groups.package);
  if (!asker.distribution || asker.distribution === name) return { values: { package: name } };
  const path = present([groups.owner, groups.name ?? groups.attribute]).join(".");
  return { case: "other-name", values: { package: name, asker: asker.title, path }, importName: unvouched(asker.distribution) };
}

/** The characters that two words have in common, as Python's difflib counts them. */
function inCommon(one, other) {
  for (let length = Math.min(one.length, other.length); length > 0; length--) {
    for (let start = 0; start + length <= one.length; start++) {
      const at = other.indexOf(one.slice(start, start + length));
      if (at >= 0) return length + inCommon(one.slice(0, start), other.slice(0, at)) + inCommon(one.slice(start + length), other.slice(at + length));
    }
  }
  return 0;
}

async function inNoRelease({ path, lacks, unknown, asker, ruling }) {
  if (BOOK.removed[path]) return ruling("name-removed-long-ago", { release: BOOK.removed[path].split(" ")[1] });
  if (lacks.length <= unknown.length) return null;
  const [owner, name] = lastPartApart(path);
  const likeness = (other) => (2 * inCommon(other, name)) / (other.length + name.length);
  const near = (await namesIn(owner)).filter((other) => likeness(other) >= BOOK.likenessOfATypo).sort();
  if (near.length && !asker.distribution) return ruling("name-typo", { suggestion: `${owner}.${sortedBy(near, (other) => [likeness(other)]).at(-1)}` });
  return ruling("name-never", { oldest: lacks[0], newest: lacks.at(-1) });
}

async function althoughItIsThere({ path, has, ruling }, { passage }) {
  if (/^torch\.(distributed\.|_C\._distributed)/.test(path)) return ruling("name-without-distributed");
  if (passage.message.includes("has no attribute") && (await having(path)).length) return ruling("name-not-imported");
  return ruling("name-in-every-release", { release: has[0] });
}

function upOrDown({ package: name, has, lacks, known, asker, ruling }) {
  if (BOOK.companions.includes(asker.distribution) && name === "torch") return ruling("name-out-of-step", { companion: asker.distribution });
  if (asker.distribution === "torch") return ruling("name-out-of-step", { companion: name });
  const newer = known[known.indexOf(lacks.at(-1)) + 1];
  if (newer) return ruling("name-not-yet", { release: newer });
  if (known[0] === lacks[0]) return ruling("name-came-and-went");
  return ruling(asker.distribution ? "name-removed" : "name-removed-own-code", { release: has.at(-1) });
}

function ownerOf(module) {
  const owner = Object.entries(BOOK.owners).find(([start]) => module.startsWith(start))?.[1];
  return owner ?? (module.startsWith("_") ? BOOK.unnamed : nameOfImport(module));
}

function extensionIn({ passage, groups }) {
  const file = passage.message.match(PATTERNS.compiledFile)?.groups;
  if (file) return ownerOf(file.top ?? file.file);
  const frame = framesOf(passage.traceback).findLast(({ installed }) => installed && installed !== "torch");
  return frame?.distribution ?? (groups.module && !groups.module.startsWith("_") ? ownerOf(packageOf(groups.module)) : null);
}

function cureFor(extension) {
  if (BOOK.companions.includes(extension)) return "cure-companion";
  if (extension === "flash-attn") return "cure-flash-attn";
  return BOOK.pinTheirTorch.includes(extension) ? "cure-pins-torch" : "cure-rebuild";
}

async function undefinedSymbol(hit) {
  const extension = hit.groups.extension ?? extensionIn(hit) ?? BOOK.unnamed;
  const { name, abi, exact, respelled, isRecorded } = await symbolNamed(hit.groups.symbol);
  const releases = unique(TABLES.get("torch")?.releases.map(publicOf) ?? []);
  const [exporting, respelling] = [exact, respelled].map((each) => runsOf(each.map(publicOf), releases));
  const [isNew, tellsAbi] = [abi === "cxx11", abi in BOOK.abiTitles];
  const values = { extension, function: name ?? hit.groups.symbol, wheel: BOOK.anyWheel, exporting, respelling };
  if (extension === "torch") return { case: "symbol-inside-torch", values };
  const importName = unvouched(extension);
  if (name && !exact.length && !respelled.length && !PATTERNS.torchsFunction.test(name)) return { case: "symbol-of-its-own", values, importName };
  Object.assign(values, { abi: BOOK.abiTitles[abi], other_abi: BOOK.abiTitles[isNew ? "pre-cxx11" : "cxx11"], abi_flag: String(Number(isNew)) });
  const facts = [
    tellsAbi && "symbol-abi",
    exporting && "symbol-exported-by",
    respelling && tellsAbi && "symbol-respelled-in",
    respelling && abi === "libc++" && "symbol-on-linux",
    isRecorded && !exporting && !respelling && "symbol-unrecorded",
  ];
  return { case: "symbol-other-release", values, facts: present(facts), cure: cureFor(extension), importName };
}

function extensionAtFault(hit) {
  const extension = extensionIn(hit);
  return extension && extension !== "torch" ? { values: { extension }, facts: ["which-extension"] } : null;
}

function xformersForTheirTorch({ groups: { built, installed } }) {
  if (chosenSystem() === MACOS) return null;
  if (installed.endsWith("+cpu")) return { facts: ["xformers-beside-cpu-build"] };
  return publicOf(built) === publicOf(installed) ? { facts: ["xformers-same-release"] } : null;
}

function absentLibrary(hit) {
  const last = framesOf(hit.passage.traceback).at(-1);
  return last?.installed === "torch" && last.path.endsWith("torch/__init__.py") ? { case: "torch-lacks-library" } : extensionAtFault(hit);
}

/** Which builds serve the reader is for the picker to say. */
function extensionWithoutKernels({ passage }, log) {
  const isGoBetween = ({ installed, file }) => installed === "torch" && ["_ops.py", "function.py"].includes(file);
  const extension = framesOf(passage.traceback).findLast((frame) => !isGoBetween(frame))?.distribution;
  return BOOK.bringKernels.includes(extension) && !PATTERNS.torchComplains.test(log) ? { case: "kernels-of-extension", values: { extension } } : null;
}

const LOOKUPS = {
  name: missingName,
  method: missingMethod,
  argument: missingArgument,
  "other-name": missingNameElsewhere,
  symbol: undefinedSymbol,
  extension: extensionAtFault,
  "xformers-build": xformersForTheirTorch,
  library: absentLibrary,
  kernels: extensionWithoutKernels,
  "flash-attn": () => (chosenMachine().capability?.slice("sm_".length) / 10 >= BOOK.ampere ? {} : null),
  "build-label": () => (chosenSystem() === MACOS ? { case: "label-on-a-mac" } : null),
  "cpu-build": () => (chosenSystem() === MACOS ? { case: "cuda-on-a-mac" } : null),
};

function filled(template, values) {
  const text = template.replace(/\{\{|\}\}|\{(\w+)\}/g, (braces, name) => (name ? values[name] : braces[0]));
  return text.replace(/^the /, "The ");
}

/** A rule's words for this error, or null if it does not hold after all. Without its lookup, they are its own. */
async function wordsOfRule(rule, hit, log) {
  const ruling = (await LOOKUPS[rule.lookup]?.(hit, log)) ?? (rule.lookup_decides ? null : {});
  if (!ruling) return null;
  const values = { ...rule.unnamed, ...hit.groups, ...ruling.values };
  if (ruling.case && ruling.cure) values.cure = filled(BOOK.facts[ruling.cure], values);
  const { title, cause, remedy } = ruling.case ? BOOK.cases[ruling.case] : rule;
  const facts = (ruling.facts ?? []).map((fact) => filled(BOOK.facts[fact], values));
  const advice = filled(remedy, values);
  const caution = ruling.importName && advice.includes(ruling.importName) && filled(BOOK.facts["import-name"], { name: ruling.importName });
  return { title: filled(title, values), cause: filled(cause, values), remedy: present([advice, caution]).join(" "), facts, releases: ruling.releases };
}
