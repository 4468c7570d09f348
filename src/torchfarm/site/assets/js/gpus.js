// "Your GPU": the target that the page is about. It is kept in the URL, and holds in every view.

const TARGETS = new Map(DATA.targets.map((target) => [target.name, target]));
const TRIED = DATA.systems.find(({ name }) => name === HOME).tried;
const TRIED_ANYWHERE = DATA.targets.map(({ name }) => name).filter((name) => DATA.systems.some(({ tried }) => tried.includes(name)));
const COMPARES = TRIED.length > 1 || ALSO_RAN.length > 0;
const MAKERS = new Map(DATA.makers.filter((maker) => maker.title).map((maker) => [maker.name, maker]));
const APPLE = "apple";
const targetOf = (name) => TARGETS.get(name) ?? { name, title: name, cards: "" };

function fullTitle(name) {
  const { title, cards } = targetOf(name);
  return cards ? `${title} (${cards})` : title;
}

/** A line breaks between two cards, and never inside a name. */
const unbroken = (cards) => cards.replace(/(?<!,) /g, "\u00a0");

const squeezed = (name) => name.toLowerCase().replace(/nvidia|geforce|tesla|quadro|rtx|gtx|[\s_-]/g, "");

/** An architecture, or a maker other than NVIDIA, for a card's name. One that fits several architectures is no answer. */
function gpuNamed(name) {
  if (name === ALL || TARGETS.has(name) || /^sm_\d+$/.test(name)) return name;
  if (Object.hasOwn(DATA.cards, name)) return DATA.cards[name];
  const maker = DATA.makers.find(({ words }) => regExp(words).test(name))?.name;
  if (MAKERS.has(maker)) return maker;
  const known = [...Object.entries(DATA.cards), ...DATA.targets.map((target) => [target.name, target.name])];
  const fitting = unique(known.filter(([card]) => squeezed(card) === squeezed(name)).map(([, target]) => target));
  return fitting.length === 1 ? fitting[0] : null;
}

/** A target's name, a maker's, or ALL. Earlier links say `device=cpu` or `device=gpu`. */
function namedGpu() {
  const state = route();
  if (state.get("gpu")) return gpuNamed(state.get("gpu")) ?? ALL;
  if (state.get("device") === CPU) return CPU;
  const onGpus = state.get("device") === "gpu" ? CELLS.filter((cell) => cell.onGpu) : [];
  return (onGpus.find((cell) => cell.method === "real") ?? onGpus[0])?.target ?? ALL;
}

/** No Mac has CUDA, and nothing runs on another maker's GPU. */
const chosenTarget = () => (chosenSystem() === MACOS || MAKERS.has(namedGpu()) ? CPU : namedGpu());

/** By the reader's own word for it, if they gave a card's. */
function gpuAsNamed() {
  const [given, gpu] = [route().get("gpu"), namedGpu()];
  return given && given !== gpu ? given : (MAKERS.get(gpu)?.title ?? (targetOf(gpu).cards || gpu));
}

const gpuLink = (name) => linkWith(gpuNamed(name) === APPLE ? { os: MACOS, gpu: null, device: null, cell: null } : { gpu: name, device: null, cell: null });

function gpuChooser(target, isAboutBuilds) {
  const named = route().get("gpu");
  if (chosenSystem() === MACOS || (!named && !isAboutBuilds && TRIED_ANYWHERE.every((name) => name === CPU))) return null;
  const chosen = MAKERS.has(namedGpu()) ? namedGpu() : target;
  const chip = (name, href, title, subtitle, tried) =>
    h(`a${tried ? "" : ".untried"}`, { id: `gpu-${name}`, href, "aria-current": name === chosen && "true" }, h("strong", unbroken(title)), h("small", subtitle));
  const gpuChip = ({ name, title, cards }) => chip(name, gpuLink(name), cards || title, cards ? title : "", TRIED_ANYWHERE.includes(name));
  const everyGpu = linkWith({ gpu: null, device: null, python: null, only: null, layout: null, cell: null });
  const chips = [
    COMPARES && chip(ALL, everyGpu, "All", "compare", true),
    DATA.targets.filter(({ name }) => name !== CPU).map(gpuChip),
    PLANNED && [...MAKERS.values()].filter(({ name }) => name !== APPLE).map(({ name, title, cards }) => chip(name, gpuLink(name), title, cards, false)),
    chip(CPU, gpuLink(CPU), "None", "CPU", TRIED_ANYWHERE.includes(CPU)),
  ];
  return [
    h("div.gpus", { role: "group", "aria-label": "Your GPU" }, h("div.asking", h("h2", "Your GPU"), cardField(named)), h("div.chips", chips)),
    named && !gpuNamed(named) && h("p.notice", `This page knows no GPU called “${named}”. Pick one above.`),
  ];
}

function cardField(named) {
  function pick({ target: field }) {
    const name = field.value.trim();
    field.setCustomValidity(gpuNamed(name) || !name ? "" : "Pick a card from the list, or a group beside it.");
    if (gpuNamed(name)) setTimeout(go, 0, gpuLink(name));
    else field.reportValidity();
  }
  const attributes = { id: "card", list: "cards", value: named !== namedGpu() && named, placeholder: "or type a card", "aria-label": "Card", autocomplete: "off", onchange: pick };
  return [h("input", attributes), h("datalist", { id: "cards" }, Object.keys(DATA.cards).map((card) => h("option", { value: card })))];
}

/** "a CPU and simulated sm_75, sm_86": where these results were measured, and how. */
function placesOf(cells) {
  const ran = cells.filter((cell) => cell.evidence);
  const simulated = unique(ran.filter((cell) => cell.method === "simulated").map((cell) => cell.target));
  const real = unique(ran.filter((cell) => cell.method !== "simulated").map((cell) => (cell.onGpu ? `a real ${cell.device}` : "a CPU") + cell.under));
  return present([real, simulated.length > 0 && `simulated ${simulated.join(", ")}`]).join(" and ");
}

/** One combination's results, grouped where they say the same by the same method. */
const alike = (cells) => [...groupBy(cells, (cell) => JSON.stringify([cell.id, cell.verdict, cell.brief, cell.parts?.compile?.verdict, cell.causes, cell.method, cell.system])).values()];
