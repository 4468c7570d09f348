// The install command of an offer, repeated from advice/install_command.py. A browser test holds the two equal.

// The same in sh, cmd.exe and PowerShell.
const shellWord = (word) => (/^[\w.+=:/-]+$/.test(word) ? word : `"${word.replace(/[^\w.+=:/<>~,*[\]!-]/g, "")}"`);
const pipLine = (...words) => ["python", "-m", "pip", ...present(words).map(shellWord)].join(" ");
const isRelease = (version) => /^\d+\.\d+\.\d+/.test(version) && !version.includes("dev");
const requirement = ([name, version]) => `${name}==${version}${isRelease(version) ? "" : ".*"}`;
const onIndexOf = ([name, version], build) => [name, build?.standIns[`${name} ${version}`] ?? version];
const withLabel = ([name, version], build) => [name, build?.labelled.includes(name) && isRelease(version) ? `${publicOf(version)}+${build.index}` : version];

/** The default index's xformers is built against the default index's torch. */
function needsItsOwnXformers({ build, pins }) {
  const usual = build?.indexUrl && build.cuda && pins.has("xformers") && defaultBuild(build.torch, LINUX);
  return Boolean(usual?.cuda) && parseInt(usual.cuda) !== parseInt(build.cuda);
}

function linesAsItRan({ ran, pins }) {
  const untested = [...pins].filter(([name]) => !ran.installed.has(name)).map((pin) => pin.join("=="));
  return [textAt(ran.install), untested.length > 0 && pipLine("install", "--no-deps", untested)];
}

/** PyTorch's index is only an extra one, since it has stale copies of ordinary packages. The labels choose it. */
function linesOf(offer) {
  const { build, pins, changes } = offer;
  const url = build?.indexUrl;
  const removed = [...changes].filter(([, [, then]]) => then === ABSENT).map(([name]) => name);
  const named = sortedBy([...pins].filter(([name]) => !url || name !== "triton"), ([name]) => [Number(name !== "torch"), Number(!DATA.fits.labelled.includes(name))]);
  return [
    removed.length > 0 && pipLine("uninstall", "--yes", removed),
    named.length > 0 && pipLine("install", named.map((pin) => withLabel(onIndexOf(pin, build), build)).map(requirement), url && ["--extra-index-url", url]),
    needsItsOwnXformers(offer) && pipLine("install", "--force-reinstall", "--no-deps", requirement(["xformers", pins.get("xformers")]), "--index-url", url),
  ];
}

const isAsItRan = ({ isWhole, build }, system) => isWhole || (system === LINUX && !build?.indexUrl);

/** Empty where it names no package. Windows PowerShell has no `&&`. */
function commandFor(offer, { system }) {
  if (!offer.pins.size && !offer.isWhole) return "";
  return present(isAsItRan(offer, system) ? linesAsItRan(offer) : linesOf(offer)).join(system === "windows" ? "\n" : " && ");
}
