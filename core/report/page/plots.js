// Interface hulls and phase diagrams, as SVG.

// Labels that step aside from one another. One that finds no room is left to its point's tooltip.
function labeller(left, right) {
  const taken = [];
  return (text, x, y, offsets) => {
    const half = 3.3 * text.length + 2;
    for (const [side, down] of offsets) {
      const [cx, cy] = [Math.min(Math.max(x + side * (half + 4), left + half), right - half), y + down];
      if (taken.every(([tx, ty, other]) => Math.abs(tx - cx) > half + other || Math.abs(ty - cy) > 14)) {
        taken.push([cx, cy, half]);
        return svg("text", { x: cx, y: cy, "text-anchor": "middle" }, drawnChemical(text));
      }
    }
    return null;
  };
}

// Energy in meV/atom against a mixing ratio from 0 to 1. The hull's vertices are [ratio, energy, label].
function energyPlot(hull, energies, ends, axisLabel, width, height) {
  const [left, right, top, bottom] = [56, width - 22, 8, height - 24];
  const depth = Math.max(10, ...[...energies, ...hull.map(([, energy]) => energy)].map((energy) => -energy));
  const [low, high] = [-1.25 * depth, Math.max(0, ...energies) + 0.12 * depth];
  const x = (ratio) => left + ratio * (right - left);
  const y = (energy) => bottom - ((energy - low) / (high - low)) * (bottom - top);
  const rough = (high - low) / 6;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push(n * step);
  const label = labeller(left, width);
  const below = [[0, 19], [0, 34], [1, 16]];
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" },
    svg("path", { class: "axis", d: `M${left} ${top}V${bottom}H${right}V${top}M${left} ${y(0)}H${right}` }),
    ticks.map((tick) => svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, String(tick))),
    svg("text", { transform: `translate(11 ${height / 2}) rotate(-90)`, "text-anchor": "middle" }, axisLabel),
    ends.map((end, side) =>
      svg("text", { x: x(side), y: height - 7, "text-anchor": side ? "end" : "start" }, drawnChemical(end))),
    svg("polyline", { class: "hull", points: hull.map(([ratio, energy]) => [x(ratio), y(energy)]).join(" ") }),
    hull.toSorted((a, b) => a[1] - b[1]).map(([ratio, energy, name]) => [
      svg("circle", { cx: x(ratio), cy: y(energy), r: 3 }, svg("title", {}, name)),
      energy < 0 && label(name, x(ratio), y(energy), below),
    ]),
  );
  return { plot, x, y, high };
}

function interfaceHull({ route, points, hull }, ends, target) {
  const vertices = hull.map(([thousandths, energy, name]) => [thousandths / 1000, energy, name]);
  const { plot, x, y, high } = energyPlot(vertices, [route[1]], ends, "ΔG (meV/atom)", 340, 270);
  const rivals = points.filter(([, energy]) => energy <= high);
  plot.prepend(...rivals.map(([at, energy]) => svg("circle", { cx: x(at / 1000), cy: y(energy), r: 1.8, fill: "#b4bcc6" })));
  const star = "M0-9 2.4-3 9-3 3.8 1.2 5.6 8 0 4-5.6 8-3.8 1.2-9-3-2.4-3Z";
  const place = `translate(${x(route[0] / 1000)} ${y(route[1])})`;
  plot.append(svg("path", { class: "route", d: star, transform: place, fill: "#d6372c" }, svg("title", {}, target)));
  return plot;
}

// A ternary system as a triangle, or a binary one as energy against composition. Oxygen goes on top, or right.
function phaseDiagram(system, { phases, ties }, materials, selected, open, width) {
  const elements = system.split("-").sort((a, b) => (a === "O") - (b === "O"));
  const draw = elements.length === 3 ? triangle : binary;
  const { plot, place } = draw(elements, phases, ties, materials, width);
  const worstFirst = [...materials.filter((material) => material !== selected).reverse(), ...(selected ? [selected] : [])];
  for (const material of worstFirst) {
    const [cx, cy] = place(material.formula, material.energy_above_hull);
    const marks = `verdict ${material.verdict}${material === selected ? " selected" : ""}`;
    const energies = `E_hull ${inMeV(material.energy_above_hull)}, Γ_opt ${inMeV(material.gamma_opt) || "none"} meV/atom`;
    const attributes = { class: marks, cx, cy, r: width / 220 + (material === selected ? 4 : 2.5), click: () => open(material) };
    plot.append(svg("circle", attributes, svg("title", {}, `${material.formula}: ${energies}`)));
  }
  return plot;
}

function triangle(elements, phases, ties, materials, width) {
  const side = width - 70;
  const base = 0.866 * side + 22;
  const place = (formula) => {
    const fractions = atomFractions(formula);
    const [, right, up] = elements.map((element) => fractions[element] ?? 0);
    return [35 + side * (right + up / 2), base - 0.866 * side * up];
  };
  const points = phases.map(([formula]) => place(formula));
  const label = labeller(0, width);
  const labels = phases.map(([formula], index) => {
    const [[x, y], present] = [points[index], Object.keys(atomFractions(formula))];
    const [hasLeft, hasRight, hasTop] = elements.map((element) => present.includes(element));
    const outwards = !hasTop ? [0, 16] : !hasLeft && !hasRight ? [0, -8] : [hasRight - hasLeft, 3];
    const offsets = present.length < 3 ? [outwards] : width > 500 ? [[0, -8], [0, 17], [1, 4], [-1, 4]] : [];
    return label(formula, x, y, offsets);
  });
  const plot = svg("svg", { viewBox: `0 0 ${width} ${base + 24}`, role: "img" },
    ties.map(([a, b]) => svg("path", { class: "axis tie", d: `M${points[a]}L${points[b]}` })),
    points.map(([cx, cy], index) => svg("circle", { cx, cy, r: 3 }, svg("title", {}, phases[index][0]))),
    labels,
  );
  return { plot, place };
}

function binary(elements, phases, ties, materials, width) {
  const ratio = (formula) => atomFractions(formula)[elements[1]] ?? 0;
  const hull = phases.map(([formula, energy]) => [ratio(formula), 1000 * energy, formula]).sort((a, b) => a[0] - b[0]);
  const energyOf = (formula, aboveHull) => {
    const next = hull.findIndex(([at]) => at > ratio(formula));
    const [[x0, y0], [x1, y1]] = [hull[next - 1], hull[next]];
    return y0 + ((y1 - y0) * (ratio(formula) - x0)) / (x1 - x0) + 1000 * aboveHull;
  };
  const energies = materials.map((material) => energyOf(material.formula, material.energy_above_hull));
  const { plot, x, y } = energyPlot(hull, energies, elements, "Formation energy (meV/atom)", width, 0.75 * width);
  return { plot, place: (formula, aboveHull) => [x(ratio(formula)), y(energyOf(formula, aboveHull))] };
}
