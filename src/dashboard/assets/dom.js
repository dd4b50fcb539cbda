// Brings elements in line with a description. Those that stay are changed in place, so that focus,
// selection and scrolling outlast a refresh. A string only ever becomes a text node.

const SVG_TAGS = new Set(["svg", "path", "line"]);
const descriptions = new WeakMap();

/** Describes an element, as in `h("a.quiet", { href }, "text")`. A `key` identifies it among its siblings. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const hasProps = first?.constructor === Object && !first.tag;
  const { key, ...props } = hasProps ? children.shift() : {};
  if (classes.length) props.class = [...classes, props.class ?? ""].join(" ").trim();
  return { tag, key: key ?? props.id, props, children };
}

/** Makes `children` the content of `parent`. `null`, `undefined` and `false` are left out. */
export function render(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child != null && child !== false);
  const spare = new Map();
  for (const node of parent.childNodes) {
    const name = identity(descriptions.get(node));
    if (!spare.has(name)) spare.set(name, []);
    spare.get(name).push(node);
  }
  const nodes = wanted.map((child) => spare.get(identity(child))?.shift() ?? create(child));
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[index]);
  });
}

function identity(child) {
  return child?.tag ? `${child.tag} ${child.key ?? ""}` : "";
}

function create({ tag }) {
  if (!tag) return document.createTextNode("");
  if (SVG_TAGS.has(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  const old = descriptions.get(node)?.props ?? {};
  descriptions.set(node, child);
  for (const name of Object.keys({ ...old, ...child.props })) {
    const value = child.props[name];
    if (value === old[name]) continue;
    if (name.startsWith("on")) node[name] = value ?? null;
    // The content security policy allows this, but no `style` attribute.
    else if (name === "style") Object.assign(node.style, value);
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  render(node, child.children);
}
