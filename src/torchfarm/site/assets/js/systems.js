// "Your system" and the driver. Like the GPU, they are kept in the URL and hold in every view.

const SYSTEMS = new Map(DATA.systems.map((system) => [system.name, system]));
const OTHER_SYSTEMS = DATA.systems.filter((system) => system.isOther).map((system) => system.name);
const systemTitle = (name) => SYSTEMS.get(name).title;

/** Null where the reader has not said. */
const namedSystem = () => (SYSTEMS.has(route().get("os")) ? route().get("os") : namedGpu() === APPLE ? MACOS : null);
const chosenSystem = () => namedSystem() ?? HOME;
const isDriver = (text) => /^[3-9]\d\d(\.\d+){0,2}$/.test(text);
const chosenDriver = () => (isDriver(route().get("driver")) && chosenTarget() !== CPU ? route().get("driver") : null);

/** Shaped like a cell, so that the grid can show it. Nothing of what happened on its own system is in it. */
function resolvedFor({ sample, systems, packages }, system) {
  const [verdict, label, reason, brief, lacking, run] = systems[OTHER_SYSTEMS.indexOf(system)] ?? ["not-resolved", 0, 0, 0];
  return unpacked({
    ...{ setup: sample.setup, address: sample.stem, target: CPU, status: "resolved", resolvedFor: system, verdict, run: CELLS[run] },
    label: textAt(label) ?? VERDICTS.get(verdict).label,
    reason: textAt(reason) ?? "",
    brief: textAt(brief) ?? "",
    lacking,
    packages: packages?.[OTHER_SYSTEMS.indexOf(system)] ?? [],
  });
}

/** The run there of what the combination gets there, or else its resolution. */
function answerFor(combination, system) {
  const resolved = resolvedFor(combination, system);
  if (!resolved.run) return resolved;
  return resolved.verdict === "installs-in-part" ? { ...resolved.run, brief: present([resolved.brief, resolved.run.brief]).join("; "), isInPart: true } : resolved.run;
}

/** Whether the combination installs there, but without this package of an axis. */
const goesWithout = ({ lacking, installed }, name) => installed.has(name) && lacking?.includes(name);

function systemChooser(beside) {
  const options = DATA.systems.map(({ name, title }) => [name, title]);
  const asksForDriver = chosenTarget() !== CPU && BUILDS.length > 0;
  const given = route().get("driver");
  return [
    h("div.controls.machine", choices("os", "Your system", options, chosenSystem()), asksForDriver && driverField(), beside),
    asksForDriver && given && !isDriver(given) && h("p.notice", `“${given}” is not a driver's version. nvidia-smi shows it, as in 535.104.05.`),
  ];
}

function driverField() {
  const pick = ({ target: field }) => setTimeout(go, 0, linkWith({ driver: field.value.trim() }));
  const field = h("input", { id: "driver", value: route().get("driver"), placeholder: "any", autocomplete: "off", onchange: pick });
  return h("label.choices", h("span.muted", "NVIDIA driver"), field);
}

/** What one combination gets on each of these other systems. */
function onOtherSystems(cell, systems) {
  function line(system) {
    const answer = answerFor(combinationOf(cell), system);
    if (!answer.resolvedFor) return h("div.line", h("strong", systemTitle(system)), verdictPill(answer), h("a", { href: cellLink(answer) }, evidenceOf(answer) || "See why"), h("span.muted", answer.brief));
    return h(
      "div.line",
      h("strong", systemTitle(system)),
      h(`span.pill.${answer.verdict}`, `${VERDICTS.get(answer.verdict).symbol} ${answer.label}`),
      h(
        "div.note",
        answer.reason && h("div.muted", answer.reason),
        answer.packages.length > 0 && h("div.muted", defaultBuildInWords(cell.versions.torch, system)),
        listing(`Packages there (${answer.packages.length})`, "the packages", answer.packages),
      ),
    );
  }
  return systems.map(line);
}
