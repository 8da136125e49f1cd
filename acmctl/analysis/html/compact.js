const PAGE = 100, MOST_MARKS = 1000, MAP_ROWS = 10, MAP_WIDTH = 1000, ROW_HEIGHT = 12;
const FATES = { keep: "kept", cut: "cut", drop: "dropped" };
const { segments } = data;
const total = sum(segments, "before"), actions = new Set(Object.keys(FATES));
let matches = segments, first = 0, sought = null;

const textOf = (segment) => segment.runs.map(([, text]) => text).join("");
const kindOf = (segment) => `${segment.kind} ${segment.tool}`.trim();
const sizeOf = (segment) => `${number(segment.before)} → ${number(segment.after)}`;

// The trace is one ribbon, wrapped like a line of text.
function drawMap() {
  let position = 0;
  for (const segment of segments) {
    const end = position + (segment.before / total) * MAP_ROWS, blocks = [];
    for (let row = Math.floor(position); row < Math.min(end, MAP_ROWS); row++) {
      const from = Math.max(position, row), width = (Math.min(end, row + 1) - from) * MAP_WIDTH;
      const place = { x: (from - row) * MAP_WIDTH, y: row * ROW_HEIGHT, height: ROW_HEIGHT - 1.5 };
      blocks.push(svg("rect", { ...place, width: width > 4 ? width - 1.5 : width }));
    }
    position = end;
    segment.block = byId("map").appendChild(svg("g", { class: segment.action }, blocks));
    segment.block.onclick = () => reveal(segment);
    segment.block.onmouseenter = () => {
      byId("pointed").textContent = [segment.id, kindOf(segment), sizeOf(segment), segment.reason].join(" · ");
    };
  }
}

function drawKinds() {
  const kinds = [...new Set(segments.map((segment) => segment.kind))].map((kind) => {
    const own = segments.filter((segment) => segment.kind === kind);
    return { kind, before: sum(own, "before"), after: sum(own, "after") };
  });
  kinds.sort((one, other) => other.before - one.before);
  const bar = (name, tokens) => svg("rect", { class: name, height: 10, width: `${(100 * tokens) / (kinds[0].before || 1)}%` });
  for (const { kind, before, after } of kinds) {
    const bars = svg("svg", { class: "bar", "aria-hidden": true }, [bar("drop", before), bar("keep", after)]);
    byId("kinds").appendChild(tableRow([kind, number(before), number(after), [bars]]));
    byId("kind").appendChild(html("option", {}, kind));
  }
}

// A run of text, with what is sought marked.
function marked(text) {
  const pieces = sought ? text.split(sought, 2 * MOST_MARKS) : [];
  const nodes = pieces.map((piece, index) => (index % 2 ? html("mark", {}, piece) : new Text(piece)));
  return [...nodes, new Text(text.slice(pieces.join("").length))];
}

function preview(segment) {
  const text = textOf(segment), start = sought ? Math.max(text.search(sought) - 12, 0) : 0;
  return marked((start ? "…" : "") + text.slice(start, start + 120));
}

// A segment's text is laid out only once it is opened.
function open(details, segment) {
  details.open = true;
  if (details.children.length > 1) return;
  const episode = data.episodes > 1 ? `Episode ${segment.episode}. ` : "";
  const key = segment.action === "cut" ? " What is struck through was left out." : "";
  const elsewhere = segment.action === "cut" && segment.kind === "reply" ? " A reply holds no marker: one nearby says so." : "";
  const markers = segment.markers.map((marker) => html("p", { class: "marker" }, [new Text("Marker: "), html("code", {}, marked(marker))]));
  const runs = segment.runs.map(([kept, text]) => html(kept ? "span" : "del", {}, marked(text)));
  fill(details, {}, [
    html("p", { class: "muted" }, `${episode}Why ${segment.action === "cut" ? "partly kept" : FATES[segment.action]}: ${segment.reason}.${key}${elsewhere}`),
    ...markers,
    html("pre", { tabindex: 0 }, runs.length ? runs : "(no text)"),
  ]);
  const box = details.lastChild, mark = box.querySelector("mark");
  if (mark) box.scrollTop = mark.offsetTop - box.offsetTop - box.clientHeight / 2;
}

function entry(segment) {
  const cells = [segment.id, kindOf(segment), sizeOf(segment), segment.reason];
  const details = html("details", { class: segment.action }, [
    html("summary", {}, [
      html("span", { class: "dot" }, FATES[segment.action]),
      ...cells.map((cell) => html("span", { class: "clip" }, cell)),
      html("span", { class: "clip muted" }, preview(segment)),
    ]),
  ]);
  details.ontoggle = () => details.open && open(details, segment);
  return details;
}

function list(start) {
  first = start;
  const shown = matches.slice(first, first + PAGE), last = first + shown.length;
  byId("segments").replaceChildren(...shown.map(entry));
  byId("count").textContent = last ? `${number(first + 1)}–${number(last)} of ${number(matches.length)}` : "No segment matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === matches.length;
}

function filter() {
  const query = byId("search").value, kind = byId("kind").value;
  sought = query && new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  const searched = (s) => (s.searched ??= [s.id, kindOf(s), s.reason, ...s.markers, textOf(s)].join("\n"));
  matches = segments.filter((s) => {
    const match = actions.has(s.action) && (!kind || s.kind === kind) && (!sought || sought.test(searched(s)));
    s.block.classList.toggle("faint", !match);
    return match;
  });
  list(0);
}

function reveal(segment) {
  if (!matches.includes(segment)) {
    byId("search").value = byId("kind").value = "";
    for (const box of byId("filters").querySelectorAll("[type=checkbox]:not(:checked)")) box.click();
    filter();
  }
  const index = matches.indexOf(segment);
  list(index - (index % PAGE));
  const details = byId("segments").children[index % PAGE];
  open(details, segment);
  details.firstChild.focus();
  details.scrollIntoView({ block: "nearest" });
}

function revealLinked() {
  const segment = segments.find(({ id }) => `#${id}` === location.hash);
  if (segment) reveal(segment);
}

function move(step) {
  const at = [...byId("segments").children].indexOf(document.activeElement.closest("details"));
  const index = at < 0 ? first : first + at + step;
  if (!matches[index]) return;
  if (index < first || index >= first + PAGE) list(index - (index % PAGE));
  byId("segments").children[index % PAGE].firstChild.focus();
}

document.onkeydown = (event) => {
  const act = { "/": () => byId("search").focus(), j: () => move(1), k: () => move(-1) }[event.key];
  if (!act || event.ctrlKey || event.metaKey || event.altKey || ["search", "kind"].includes(event.target.id)) return;
  event.preventDefault();
  act();
};
byId("search").onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  move(0);
};
byId("search").oninput = byId("kind").onchange = filter;
byId("previous").onclick = () => { list(first - PAGE); move(0); };
byId("next").onclick = () => { list(first + PAGE); move(0); };
window.onhashchange = revealLinked;
for (const [action, fate] of Object.entries(FATES)) {
  const count = segments.filter((segment) => segment.action === action).length;
  byId("filters").appendChild(checkbox(`${number(count)} ${fate}`, { class: action }, (on) => {
    actions[on ? "add" : "delete"](action);
    filter();
  }));
}

const each = data.episodes > 1 ? ` for each of ${plural(data.episodes, "episode")}` : "";
introduce(
  `${number(total)} → ${number(sum(segments, "after"))} tokens`,
  [data.name, `budget ${number(data.budget)}${each}`, data.format, data.tokenizer].join(" · "),
  data.warnings,
);
document.title += `: ${data.name.split(/[\\/]/).at(-1)}`;
drawMap();
drawKinds();
list(0);
revealLinked();
