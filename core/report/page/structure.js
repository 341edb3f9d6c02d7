// A crystal as a picture that can be turned, and as a CIF.

const MAX_ATOMS_WITH_BONDS = 400;

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const times = (row, matrix) => [0, 1, 2].map((k) => dot(row, matrix.map((vector) => vector[k])));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
const CORNERS = [0, 1, 2, 3, 4, 5, 6, 7].map((n) => [n & 1, (n >> 1) & 1, n >> 2]);

// In P1. A CIF's cell is right-handed, so the sites of a left-handed one are inverted to keep their chirality.
function cif(formula, { lattice, symbols, sites }) {
  const [a, b, c] = lattice;
  const cross = [0, 1, 2].map((k) => b[(k + 1) % 3] * c[(k + 2) % 3] - b[(k + 2) % 3] * c[(k + 1) % 3]);
  const hand = Math.sign(dot(a, cross));
  const angle = (u, v) => (Math.acos(dot(u, v) / Math.hypot(...u) / Math.hypot(...v)) * 180) / Math.PI;
  const cell = {
    length_a: Math.hypot(...a), length_b: Math.hypot(...b), length_c: Math.hypot(...c),
    angle_alpha: angle(b, c), angle_beta: angle(a, c), angle_gamma: angle(a, b),
  };
  const wrapped = (site) => site.map((x) => (hand * x - Math.floor(hand * x)).toFixed(6)).join(" ");
  return [
    `data_${formula}`,
    "_symmetry_space_group_name_H-M 'P 1'",
    ...Object.entries(cell).map(([name, value]) => `_cell_${name} ${value.toFixed(6)}`),
    "loop_", " _symmetry_equiv_pos_as_xyz", " 'x, y, z'", "loop_",
    ...["label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy"].map((name) => ` _atom_site_${name}`),
    ...sites.map((site, index) => ` ${symbols[index]}${index + 1} ${symbols[index]} ${wrapped(site)} 1`),
    "",
  ].join("\n");
}

// The atoms in and on the cell, and the images of the smallest element that complete their coordination.
function atomsAndBonds({ lattice, symbols, sites }, appearance) {
  const radius = (symbol) => appearance[symbol][1];
  const ligand = symbols.includes("O") ? "O" : symbols.reduce((a, b) => (radius(b) < radius(a) ? b : a));
  const [inside, outside] = [[], []];
  sites.forEach((site, index) => {
    for (let n = 0; n < 27; n++) {
      const shift = [n % 3, Math.floor(n / 3) % 3, Math.floor(n / 9)];
      const image = site.map((x, k) => x - Math.floor(x) + shift[k] - 1);
      const atom = { symbol: symbols[index], position: times(image.map((x) => x - 0.5), lattice) };
      if (image.every((x) => x > -0.01 && x < 1.01)) inside.push(atom);
      else if (atom.symbol === ligand) outside.push(atom);
    }
  });
  const centres = sites.length > MAX_ATOMS_WITH_BONDS ? [] : inside.filter((atom) => atom.symbol !== ligand);
  const ligands = [...inside.filter((atom) => atom.symbol === ligand), ...outside];
  const bonds = centres.flatMap((centre) => {
    const reach = 1.08 * (radius(centre.symbol) + radius(ligand));
    return ligands.filter((other) => distance(centre.position, other.position) < reach).map((other) => [centre, other]);
  });
  return [[...new Set([...inside, ...bonds.flat()])], bonds];
}

function structureView(details, appearance) {
  const [atoms, bonds] = atomsAndBonds(details, appearance);
  const corners = CORNERS.map((corner) => times(corner.map((x) => x - 0.5), details.lattice));
  const reach = [...corners, ...atoms.map((atom) => atom.position)].reduce((most, p) => Math.max(most, Math.hypot(...p)), 0);
  const canvas = html("canvas", { width: 680, height: 520, title: "Drag to turn" });
  const [pen, scale] = [canvas.getContext("2d"), canvas.height / 2 / (reach + 0.3)];
  let [yaw, pitch] = [0.4, 0.3];

  function project([x, y, z]) {
    const [across, away] = [x * Math.cos(yaw) + y * Math.sin(yaw), y * Math.cos(yaw) - x * Math.sin(yaw)];
    const [up, depth] = [z * Math.cos(pitch) + away * Math.sin(pitch), away * Math.cos(pitch) - z * Math.sin(pitch)];
    return [canvas.width / 2 + scale * across, canvas.height / 2 - scale * up, depth];
  }

  function line(from, to, colour, width) {
    const [[x0, y0, near], [x1, y1, far]] = [project(from), project(to)];
    const paint = () => {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width });
      pen.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
    };
    return { depth: Math.max(near, far) + 0.01, paint };
  }

  function ball({ symbol, position }) {
    const [[x, y, depth], [colour, radius]] = [project(position), appearance[symbol]];
    const size = scale * (0.16 + 0.22 * radius);
    const paint = () => {
      const shine = pen.createRadialGradient(x - size / 3, y - size / 3, 0, x, y, size);
      shine.addColorStop(0, "white");
      shine.addColorStop(0.6, colour);
      Object.assign(pen, { fillStyle: shine, strokeStyle: "#333", lineWidth: 1 });
      pen.beginPath();
      pen.arc(x, y, size, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    };
    return { depth, paint };
  }

  function draw() {
    const edges = corners.flatMap((corner, n) =>
      [1, 2, 4].filter((bit) => n & bit).map((bit) => line(corner, corners[n - bit], "#1d2530", 1.5)));
    const sticks = bonds.map(([a, b]) => line(a.position, b.position, "#aab1ba", 0.11 * scale));
    pen.clearRect(0, 0, canvas.width, canvas.height);
    for (const shape of [...edges, ...sticks, ...atoms.map(ball)].sort((a, b) => b.depth - a.depth)) shape.paint();
  }

  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    [yaw, pitch] = [yaw - event.movementX / 100, pitch + event.movementY / 100];
    draw();
  });
  draw();
  const swatch = (symbol) => html("span", { class: "swatch", style: `background:${appearance[symbol][0]}` });
  return [canvas, html("p", { class: "legend" }, [...new Set(details.symbols)].map((s) => html("span", {}, swatch(s), s)))];
}
