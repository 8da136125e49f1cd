"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const number = (value) => Math.round(value).toLocaleString("en-US");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);

// `content` is a string, which only ever becomes textContent, or a list of elements.
function fill(node, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (Array.isArray(content)) for (const child of content) node.appendChild(child);
  else node.textContent = content;
  return node;
}
const html = (tag, attributes, content = []) => fill(document.createElement(tag), attributes, content);
const svg = (tag, attributes, content = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
const tableRow = (cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)));

function introduce(headline, about, notes) {
  byId("headline").textContent = headline;
  byId("about").textContent = about;
  fill(byId("notes"), {}, notes.map((note) => html("li", {}, note)));
}

function checkbox(name, attributes, onChange) {
  const box = html("input", { type: "checkbox", checked: "", autocomplete: "off" });
  box.addEventListener("change", () => onChange(box.checked));
  return html("label", attributes, [box, html("span", { class: "dot" }, name)]);
}
