// The shortlist, the open material and the system's diagram. Only one page of rows is ever in the document.

const PAGE_ROWS = 30;

const data = JSON.parse(byId("data").textContent);
const materials = data.rows.map((row, index) => {
  const material = { rank: index + 1 };
  data.columns.forEach((column, position) => (material[column] = row[position]));
  material.verdict ??= "failed";
  material.text = [material.name, material.formula, material.reaction].join(" ").toLowerCase();
  return material;
});
const filters = byId("filters").elements;
const view = { rows: materials, page: 0, field: "rank", descending: false, selected: null };

const symbolWith = (symbol, subscript) => [symbol, html("sub", {}, subscript)];
const [E_HULL, GAMMA_OPT] = [() => symbolWith("E", "hull"), () => symbolWith("Γ", "opt")];
const numeric = (field, heading, show) => ({ field, heading, show, kind: "number" });
const COLUMNS = [
  numeric("rank", () => "#", String),
  { field: "formula", heading: () => "Formula", show: (formula) => chemical(formula) },
  ...(materials.some(({ name, formula }) => name !== formula) ? [{ field: "name", heading: () => "Name", show: String }] : []),
  { field: "verdict", heading: () => "Verdict", show: badge },
  numeric("energy_above_hull", () => [E_HULL(), html("br"), "meV/atom"], inMeV),
  numeric("gamma_opt", () => [GAMMA_OPT(), html("br"), "meV/atom"], inMeV),
  ...data.models.map(([model, title]) => numeric(`score_${model}`, () => title, (score) => score.toFixed(2))),
  { field: "reaction", heading: () => "Best precursors", show: (reaction) => chemical(precursors(reaction).join(" + ")) },
  numeric("temperature", () => ["T", html("br"), "K"], String),
];

function precursors(reaction) {
  return reaction.split(" -> ")[0].split(" + ").map((term) => term.split(" ").at(-1));
}

function applyFilters() {
  const words = filters.text.value.toLowerCase().split(/\s+/);
  const [verdict, system, hull, gamma] = ["verdict", "system", "hull", "gamma"].map((name) => filters[name].value);
  const under = (energy, bound) => bound === "" || (energy != null && 1000 * energy < Number(bound));
  view.rows = materials.filter((material) =>
    (!verdict || material.verdict === verdict) && (!system || material.chemsys === system) &&
    under(material.energy_above_hull, hull) && under(material.gamma_opt, gamma) &&
    words.every((word) => material.text.includes(word)));
  const { field, descending } = view;
  const order = (a, b) => (a == null || b == null ? (a == null) - (b == null) : ((a > b) - (a < b)) * (descending ? -1 : 1));
  view.rows.sort((a, b) => order(a[field], b[field]));
  showPage(0);
}

function sortBy(field) {
  view.descending = field === view.field ? !view.descending : field.startsWith("score_");
  view.field = field;
  applyFilters();
}

function showPage(page) {
  view.page = page;
  const [start, table] = [page * PAGE_ROWS, byId("materials")];
  const shown = view.rows.slice(start, start + PAGE_ROWS);
  table.tHead.replaceChildren(html("tr", {}, COLUMNS.map(({ field, heading, kind }) => {
    const sorted = field === view.field ? (view.descending ? "descending" : "ascending") : null;
    const button = html("button", { click: () => sortBy(field), "data-field": field }, heading());
    return html("th", { class: kind, "aria-sort": sorted }, button);
  })));
  table.tBodies[0].replaceChildren(...shown.map((material) => html("tr",
    {
      class: material === view.selected ? "selected" : null, tabindex: 0, "data-rank": material.rank,
      click: () => reveal(material), keydown: (event) => event.key === "Enter" && reveal(material),
    },
    COLUMNS.map(({ field, show, kind }) => html("td", { class: kind }, material[field] != null && show(material[field]))),
  )));
  const total = view.rows.length.toLocaleString("en");
  byId("count").textContent = shown.length ? `${start + 1} to ${start + shown.length} of ${total}` : "No material matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE_ROWS >= view.rows.length;
}

const unpacked = new Map();

async function detailsOf({ block, rank }) {
  if (!unpacked.has(block)) {
    const bytes = Uint8Array.from(atob(byId(`block-${block}`).textContent), (character) => character.charCodeAt(0));
    unpacked.set(block, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
  }
  return (await unpacked.get(block))[rank - 1];
}

async function reveal(material) {
  await openMaterial(material);
  const { top, bottom } = byId("details").getBoundingClientRect();
  if (top > innerHeight - 100 || bottom < 300) byId("details").scrollIntoView();
}

async function openMaterial(material) {
  view.selected = material;
  for (const row of byId("materials").tBodies[0].rows) row.classList.toggle("selected", row.dataset.rank == material.rank);
  if (material.chemsys in data.systems) showSystem(material.chemsys);
  const details = await detailsOf(material);
  if (view.selected === material) byId("details").replaceChildren(html("div", {}, describe(material, details)));
}

function describe(material, details) {
  const text = details.sites && cif(material.formula, details);
  const download = () => {
    const href = `data:chemical/x-cif,${encodeURIComponent(text)}`;
    html("a", { href, download: `${material.formula}.cif` }).click();
  };
  const title = html("h2", {}, html("span", {}, material.formula ? chemical(material.formula) : material.name),
    badge(material.verdict), text && html("button", { click: download }, "Download CIF"));
  const remarks = [material.formula && material.name !== material.formula && caption(material.name), details.reason && caption(details.reason)];
  if (material.verdict === "failed") return [title, remarks];

  const facts = [
    [E_HULL(), material.energy_above_hull],
    [GAMMA_OPT(), material.gamma_opt],
    ["Decomposition energy", details.decomposition_energy],
    ["Formation energy", details.formation_energy_per_atom],
    ["Second opinion differs by", details.second_opinion_difference],
  ].filter(([, energy]) => energy != null);
  const section = (id, heading, ...content) => html("div", { id }, html("h3", {}, heading), content);
  const structure = text ? structureView(details, data.elements) : caption("This material came without a structure.");
  return [
    title,
    remarks,
    html("div", { class: "pair" },
      section("structure", ["Structure", text && `: ${details.space_group ?? "no space group"}, ${details.sites.length} sites`], structure),
      html("div", {},
        section("energies", "Energies (meV/atom)", grid([], facts.map(([label, energy]) => [label, inMeV(energy)]))),
        section("decomposition", "Decomposes into", grid([], details.decomposition.map(
          ([formula, id, share]) => [[chemical(formula), id && ` (${id})`], `${(100 * share).toFixed(0)} at. %`]))))),
    details.recipes.length > 0 && section("recipes", "Best recipes (meV/atom)", grid(
      ["Reaction", "T (K)", symbolWith("ΔG", "rxn"), "C1", "C2", "Γ"],
      details.recipes.map(([reaction, temperature, ...energies]) => [chemical(reaction), temperature, ...energies.map(inMeV)]))),
    html("div", { class: "pair" },
      details.recipes.length > 0 && section("interface", "Interface hull of the best recipe", describeInterface(material, details)),
      section("neighbourhood", material.chemsys, diagramOf(material.chemsys, 340))),
    text && html("details", {}, html("summary", {}, "CIF"), html("pre", {}, text)),
  ];
}

function describeInterface(material, details) {
  if (!details.interface) return caption("It is drawn for shortlisted materials, where the reference is at hand.");
  const { competitor, impurities } = details.interface;
  return [
    interfaceHull(details.interface, precursors(material.reaction).slice(0, 2), material.formula),
    competitor && caption("Strongest rival: ", chemical(competitor)),
    impurities.length > 0 && caption("Likely impurities: ", chemical(impurities.join(", "))),
  ];
}

function grid(headings, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell, index) => html(tag, { class: index ? "number" : null }, cell)));
  return html("table", {}, html("thead", {}, line("th", headings)), html("tbody", {}, rows.map((row) => line("td", row))));
}

function diagramOf(system, width) {
  if (!data.systems[system]) return [caption("Diagrams are drawn for two or three elements, where the reference is at hand.")];
  const members = materials.filter((material) => material.chemsys === system && material.verdict !== "failed");
  const selected = members.includes(view.selected) ? view.selected : null;
  const verdicts = [...new Set(members.map((material) => material.verdict))];
  return [
    phaseDiagram(system, data.systems[system], members, selected, reveal, width),
    html("p", { class: "legend" }, verdicts.map(badge)),
  ];
}

function showSystem(system) {
  byId("system").value = system;
  byId("diagram").replaceChildren(...diagramOf(system, 760));
}

function start() {
  const counts = new Map();
  for (const { verdict } of materials) counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
  const systems = Object.keys(data.systems).sort();
  const option = (value, label = value) => html("option", { value }, label);
  filters.verdict.append(option("", "all"), ...[...counts].map(([name, n]) => option(name, `${name.replace("_", " ")} (${n})`)));
  filters.system.append(option("", "all"), ...systems.map((system) => option(system)));
  byId("system").append(...systems.map((system) => option(system)));

  byId("filters").addEventListener("input", applyFilters);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("system").addEventListener("input", (event) => showSystem(event.target.value));
  byId("previous").addEventListener("click", () => showPage(view.page - 1));
  byId("next").addEventListener("click", () => showPage(view.page + 1));
  applyFilters();
  if (materials.length) openMaterial(materials[0]);
  else for (const id of ["shortlist", "systems"]) byId(id).style.display = "none";
}

start();
