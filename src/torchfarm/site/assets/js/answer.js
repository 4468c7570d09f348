// Looks up what the planner answered when the site was built. Where it was not asked, the page says how to ask it.

const PLANNED = DATA.recommendations;

/** The same in sh, cmd.exe and PowerShell. */
const shellWord = (word) => (/^[\w.+=:/-]+$/.test(word) ? word : `"${word.replace(/[^\w.+=:/<>~,* -]/g, "")}"`);

/** `picked` maps a package to the version that has to stay. */
function questionOf(picked) {
  const keeps = [...picked].map((pin) => pin.join("=="));
  if (wantsXformers() && PLANNED.withXformers && !picked.has("xformers")) keeps.push(PLANNED.withXformers);
  return { system: chosenSystem(), gpu: chosenSystem() === MACOS ? ALL : namedGpu(), driver: chosenDriver(), keeps };
}

function recommendCommand({ system, gpu, driver, keeps }) {
  const options = [gpu !== ALL && ["--gpu", gpu === CPU ? "none" : gpu], driver && ["--driver", driver], keeps.map((keep) => ["--keep", keep])];
  return present(["torchfarm", "recommend", "--os", system, options]).map(shellWord).join(" ");
}

/** Undefined if it is not in the table. */
function answerIn({ asked, answers }, { system, gpu, driver, keeps }) {
  const [anyDriver, steps] = asked[[system, gpu, ...keeps].join(" ")] ?? [];
  if (!driver || !answers[anyDriver]?.command) return answers[anyDriver];
  return answers[steps.find(([oldest]) => driverIsAtLeast(driver, oldest))?.[1]];
}

function plannedAnswer(picked = new Map()) {
  const question = questionOf(picked);
  const card = (table) => answerCard(answerIn(table, question), question);
  if (!picked.size) return card(PLANNED.machines);
  return PLANNED.kept.file ? awaited(loaded(PLANNED.kept.file, JSON.parse).then(card)) : card(PLANNED.kept);
}

function machineInWords({ system, gpu, driver }) {
  return present([systemTitle(system), gpu === CPU ? "no GPU" : gpu !== ALL && gpuAsNamed(), driver && `driver ${driver}`]).join(", ");
}

function answerCard(answer, question) {
  const asking = recommendCommand(question);
  const title = h("h2", `For ${machineInWords(question)}`);
  const card = (...parts) => h("section.card.answer", { id: "answer", "data-asking": asking }, h("div.heading", title), parts);
  if (!answer) return card(h("p", "This page holds no answer for that. Ask in a terminal:"), copyable(asking, "the command that answers it"));
  if (!answer.command) {
    const words = answer.obstacle ?? `Nothing${question.keeps.length ? ` with ${question.keeps.join(", ").replace(">0", "")}` : ""} is known to work there.`;
    return card(h("p", words), h("p.muted", h("code", asking), " says what comes nearest."));
  }
  return card(
    h("p", h("strong", answer.headline)),
    h("div.command", copyable(answer.command, "the install command")),
    h("p.known", `How we know: ${answer.result}. `, h("a", { href: linkWith({ cell: answer.cell }) }, "See the run")),
    h("div.muted.getting", answer.notes.map(prose), answer.usesAnyattn && prose("Run it in a checkout of torchfarm, which holds `packages/anyattn`.")),
  );
}
