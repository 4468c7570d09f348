// "Your GPU": the target that the page is about. It is kept in the URL, and holds in every view.

const TARGETS = new Map(DATA.targets.map((target) => [target.name, target]));
const TRIED = DATA.targets.filter((target) => target.tried).map((target) => target.name);
const targetOf = (name) => TARGETS.get(name) ?? { name, title: name, cards: "" };

function fullTitle(name) {
  const { title, cards } = targetOf(name);
  return cards ? `${title} (${cards})` : title;
}

const squeezed = (name) => name.toLowerCase().replace(/nvidia|geforce|tesla|quadro|rtx|gtx|[\s_-]/g, "");

/** An architecture, or a card's name. One that fits several architectures is no answer. */
function targetNamed(name) {
  if (name === ALL || TARGETS.has(name) || /^sm_\d+$/.test(name)) return name;
  if (Object.hasOwn(DATA.cards, name)) return DATA.cards[name];
  const known = [...Object.entries(DATA.cards), ...DATA.targets.map((target) => [target.name, target.name])];
  const fitting = unique(known.filter(([card]) => squeezed(card) === squeezed(name)).map(([, target]) => target));
  return fitting.length === 1 ? fitting[0] : null;
}

/** A target's name, or ALL. Earlier links say `device=cpu` or `device=gpu`. */
function namedTarget() {
  const state = route();
  if (state.get("gpu")) return targetNamed(state.get("gpu")) ?? ALL;
  if (state.get("device") === CPU) return CPU;
  const onGpus = state.get("device") === "gpu" ? CELLS.filter((cell) => cell.onGpu) : [];
  return (onGpus.find((cell) => cell.method === "real") ?? onGpus[0])?.target ?? ALL;
}

/** No Mac has CUDA. */
const chosenTarget = () => (chosenSystem() === MACOS ? CPU : namedTarget());

const gpuLink = (name) => linkWith({ gpu: name, device: null, cell: null });

function gpuChooser(chosen, isAboutBuilds) {
  const named = route().get("gpu");
  if (chosenSystem() === MACOS || (!named && !isAboutBuilds && TRIED.every((name) => name === CPU))) return null;
  const chip = (name, href, title, subtitle, tried) =>
    h(`a${tried ? "" : ".untried"}`, { id: `gpu-${name}`, href, "aria-current": name === chosen && "true" }, h("strong", title), h("small", subtitle));
  const gpuChip = ({ name, title, cards, tried }) => chip(name, gpuLink(name), cards || title, cards ? title : "", tried);
  const everyGpu = linkWith({ gpu: null, device: null, python: null, only: null, layout: null, cell: null });
  const chips = [
    TRIED.length > 1 && chip(ALL, everyGpu, "All", "compare", true),
    DATA.targets.filter(({ name }) => name !== CPU).map(gpuChip),
    chip(CPU, gpuLink(CPU), "None", "CPU", TRIED.includes(CPU)),
  ];
  return [
    h("div.gpus", { role: "group", "aria-label": "Your GPU" }, h("div.asking", h("h2", "Your GPU"), cardField()), h("div.chips", chips)),
    named && !targetNamed(named) && h("p.notice", `This page knows no GPU called “${named}”. Pick one above.`),
  ];
}

function cardField() {
  function pick({ target: field }) {
    const target = targetNamed(field.value.trim());
    field.setCustomValidity(target || !field.value ? "" : "Pick a card from the list, or a group beside it.");
    if (target) setTimeout(go, 0, gpuLink(target));
    else field.reportValidity();
  }
  const attributes = { id: "card", list: "cards", placeholder: "or type a card", "aria-label": "Card", autocomplete: "off", onchange: pick };
  return [h("input", attributes), h("datalist", { id: "cards" }, Object.keys(DATA.cards).map((card) => h("option", { value: card })))];
}

/** "a CPU and simulated sm_75, sm_86": where these results were measured, and how. */
function placesOf(cells) {
  const ran = cells.filter((cell) => cell.evidence);
  const simulated = unique(ran.filter((cell) => cell.method === "simulated").map((cell) => cell.target));
  const real = unique(ran.filter((cell) => cell.method === "real").map((cell) => (cell.onGpu ? `a real ${cell.device}` : "a CPU")));
  return present([real, simulated.length > 0 && `simulated ${simulated.join(", ")}`]).join(" and ");
}

/** One combination's results, grouped where they say the same by the same method. */
const alike = (cells) => [...groupBy(cells, (cell) => JSON.stringify([cell.id, cell.verdict, cell.brief, cell.method])).values()];
