// Draws the view that the URL names, and keeps the focus where a keyboard's user left it.

const detailed = (view) => (state) => withDetails(() => view(state));
const TABS = new Map([
  ["table", ["Table", tableView]],
  ["versions", ["Your versions", detailed(pickerView)]],
  ["failures", ["Failures", detailed(failuresView)]],
  ["libraries", ["Libraries", librariesView]],
  ["builds", ["Builds", buildsView]],
  ["names", ["Names", namesView]],
  ["changes", ["Changes", detailed(changesView)]],
  ["simulation", ["Simulation", simulationView]],
]);
const FOR_ANY_GPU = ["names", "changes", "simulation"];
const HAS_CONTENT = { libraries: Boolean(DATA.libraries), builds: BUILDS.length > 0, names: RECORDED.length > 0, simulation: CELLS.some((cell) => cell.method === "simulated") };
const FIRST_VIEW = DATA.libraries && !CELLS.length ? "libraries" : "table";
const [search, panel] = [byId("search"), byId("cell")];
let drawn = { address: null, page: null };

function draw() {
  const state = route();
  // Opening a cell leaves the view behind it as it is.
  const address = linkWith({ cell: null });
  if (address !== drawn.address) drawView(state, address);
  drawPanel(state.get("cell"));
}

function drawView(state, address) {
  const searching = Boolean(state.get("q")?.trim());
  const name = TABS.has(state.get("view")) ? state.get("view") : FIRST_VIEW;
  const page = `${searching} ${name} ${state.get("suite")}`;
  const focused = document.activeElement;
  const tab = ([key, [label]]) =>
    h("a", { id: `tab-${key}`, href: linkTo({ view: key }), "aria-current": key === name && !searching && "page" }, label);
  const isOffered = ([key]) => key === name || (HAS_CONTENT[key] ?? true);
  const isTable = name === "table" && !searching;
  byId("intro").hidden = byId("list").hidden = !isTable;
  fill(byId("tabs"), [...TABS].filter(isOffered).map(tab));
  fill(
    byId("view"),
    (searching || !FOR_ANY_GPU.includes(name)) && machineChooser(isTable ? tableTarget(state) : chosenTarget(), name),
    (searching ? detailed(searchView) : TABS.get(name)[1])(state),
  );
  if (!search.value.endsWith(state.get("q") || "\n")) search.value = (state.get("q") ?? "").replaceAll("\n", " ");
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
  if (drawn.page !== null && page !== drawn.page) scrollTo(0, 0);
  drawn = { address, page };
}

function machineChooser(target, view) {
  const isAboutBuilds = BUILDS.length > 0 && ["builds", "versions"].includes(view);
  const needs = ["table", "versions"].includes(view) && xformersSwitch();
  const asksForSystem = isAboutBuilds || OTHER_SYSTEMS.length > 0 || HOME !== LINUX || namedSystem();
  const parts = present([asksForSystem ? systemChooser(needs) : needs && h("div.controls.machine", needs), gpuChooser(target, isAboutBuilds)]);
  return parts.length > 0 && h("div.chooser", parts);
}

function drawPanel(address) {
  if (!address) return panel.close();
  const close = h("button.close", { onclick: closePanel }, "Close");
  const missing = [h("h2", { id: "cell-title" }, "No such cell"), h("p", `This report has no result for ${address}.`)];
  fill(panel, h("div.panel", close, cellAt(address) ? withDetails(() => cellPanel(cellAt(address))) : missing));
  if (!panel.open) panel.showModal();
  panel.scrollTop = 0;
}

function closePanel() {
  go(linkWith({ cell: null }), { replace: true });
}

panel.addEventListener("cancel", closePanel);
panel.addEventListener("click", ({ target }) => target === panel && closePanel());
search.addEventListener("input", () => go(linkWith({ q: search.value.slice(-LONGEST_QUERY) }), { replace: route().has("q") }));
// The field would join the lines, and a log's prefixes are told by where a line starts.
search.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (!text.trim().includes("\n")) return;
  event.preventDefault();
  go(linkWith({ q: text.slice(-LONGEST_QUERY) }));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || panel.open) return;
  event.preventDefault();
  search.focus();
});
addEventListener("hashchange", draw);
addEventListener(ROUTE_CHANGED, draw);
addEventListener(ROUTE_NOTED, () => (drawn.address = linkWith({ cell: null })));
search.hidden = false;
// Each view gives the caveats that apply to it.
for (const words of document.querySelectorAll("footer .caveat")) words.remove();
draw();
