const LEFT = 48, MARGIN = 16, TOP = 10, BOTTOM = 216;
const { rows, traces, conversations } = data;
const longest = rows[0].tokens.length, whole = rows[0].totals;
const percent = (share) => `${Math.round(100 * share)}%`;
const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 }).format;
const nameOf = (row) => (row.budget ? `${row.name} (${row.budget})` : row.name);

// Steps of the golden angle never give a hue twice, and keep neighbours far apart.
function paint(node, row) {
  const index = rows.indexOf(row);
  node.style.setProperty("--colour", index ? `oklch(var(--tone) ${(index * 137.5 + 280) % 360})` : "var(--muted)");
  return node;
}

// Round values, from 0 to the first that reaches `most`.
function ticks(most) {
  const rough = Math.max(most / 5, 1), unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= rough);
  return Array.from({ length: Math.max(Math.ceil(most / step), 1) + 1 }, (_, index) => index * step);
}

// Drawn in pixels, so that its labels are as large on a phone.
function chart(id, valuesOf) {
  const series = rows.filter((row) => !row.hidden).map((row) => ({ row, values: valuesOf(row) }));
  const levels = ticks(series.flatMap(({ values }) => values).reduce((a, b) => Math.max(a, b), 0));
  const right = byId(id).clientWidth - MARGIN;
  const x = (index) => LEFT + ((right - LEFT) * index) / (longest - 1 || 1);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / levels.at(-1);
  const label = (left, top, anchor, text) => svg("text", { x: left, y: top, "text-anchor": anchor }, text);
  const lines = series.map(({ row, values }) => {
    const points = values.map((value, at) => `${x(at).toFixed(1)},${y(value).toFixed(1)}`);
    const look = { class: row.method, "data-row": rows.indexOf(row), d: `M${points[0]}L${points.join(" ")}` };
    return paint(svg("path", look, [svg("title", {}, nameOf(row))]), row);
  });
  const counted = new Set([1, ...ticks(longest).filter((at) => at && at <= longest)]);
  byId(id).replaceChildren(
    ...levels.map((level) => svg("line", { x1: LEFT, x2: right, y1: y(level), y2: y(level) })),
    ...levels.map((level) => label(LEFT - 8, y(level) + 4, "end", brief(level))),
    ...[...counted].map((at) => label(x(at - 1), BOTTOM + 16, "middle", number(at))),
    label((LEFT + right) / 2, BOTTOM + 30, "middle", conversations > 1 ? "request of its conversation" : "request"),
    ...lines,
  );
}

function draw() {
  chart("size", (row) => row.tokens);
  chart("cost", (row) => {
    let spent = 0;
    return row.cost.map((cost) => (spent += cost));
  });
}

// Among many lines, colour alone does not tell which is a row's.
function single(row) {
  for (const line of document.querySelectorAll("[data-row]")) {
    line.classList.toggle("faint", Boolean(row) && !row.hidden && rows[line.dataset.row] !== row);
  }
}

const priced = whole.dollars_per_step !== null;
if (priced) byId("headings").appendChild(html("th", {}, "$/step"));
for (const row of rows) {
  const { totals } = row;
  const toggle = checkbox(row.name, { class: row.method }, (on) => {
    row.hidden = !on;
    draw();
  });
  toggle.control.ariaLabel = nameOf(row);
  const line = byId("rows").appendChild(tableRow([
    [paint(toggle, row)],
    row.budget,
    ...[totals.tokens_per_step, totals.cost_per_step].map(number),
    ...[whole.cost_per_step ? 1 - totals.cost_per_step / whole.cost_per_step : 0, totals.cache_hit].map(percent),
    ...[totals.compactions, totals.quoted_dropped, totals.repeated_failures, totals.ms_per_step]
      .map((count) => (count === null ? "not measured" : number(count))),
    ...(priced ? [totals.dollars_per_step.toFixed(4)] : []),
  ]));
  line.onmouseenter = toggle.control.onfocus = () => single(row);
  line.onmouseleave = toggle.control.onblur = () => single(null);
}

const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" }).format;
const billed = rows.filter((row) => row.dollars !== null && row.method !== "window");
fill(byId("totals"), {}, billed.map((row) => {
  const change = `${percent(Math.abs(row.saved))} ${row.saved < 0 ? "more" : "less"}`;
  const basis = data.recorded ? "at list prices" : "input alone, at list prices";
  const lines = [html("p", {}, row.way), html("strong", {}, money(row.dollars))];
  return paint(html("div", {}, [...lines, html("p", { class: "muted" }, row === rows[0] ? basis : change)]), row);
}));
byId("caveat").textContent = data.caveat;

for (const remark of document.querySelectorAll(".many")) remark.hidden = conversations === 1;
const size = `${plural(whole.requests, "request")} in ${plural(conversations, "conversation")}`;
introduce(
  billed.length ? `${money(rows[0].dollars)} for ${size}` : size,
  traces.length > 3 ? plural(traces.length, "file") : traces.join(" · "),
  data.notes,
);
window.onresize = draw;
draw();
