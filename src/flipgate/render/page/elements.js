// What every page's script starts from. Users' text only ever enters the document as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const figure = (n) => n.toLocaleString("en-US");
const counted = (n, noun) => `${figure(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Children are nodes, strings or lists of them. Those that are null, false or undefined are left out. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

