// Describes elements, and changes the page to match. Since it changes only what differs, focus,
// selection and scrolling outlast a refresh. Strings only ever become text nodes.

const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<Node, Shape>} */
const drawn = new WeakMap();

/** @param {Child} child @returns {(Shape | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === null || child === undefined || typeof child === "boolean" || child === "")
    return [];
  return [typeof child === "number" ? String(child) : child];
}

/**
 * @param {string} selector A tag with any classes, as in "div.card.wide".
 * @param {Record<string, any>} props Attributes, handlers, and a `key` for items that move.
 * @param {...Child} children
 * @returns {Shape}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: flatten(children) };
}

/**
 * Setting a field to the value that it has would wipe what is half typed, such as part of a date.
 * @param {HTMLInputElement | HTMLSelectElement | HTMLOptionElement} element @param {string} value
 */
function setValue(element, value) {
  // An option that has no value of its own reports its text.
  if (element.value !== value || element instanceof HTMLOptionElement) element.value = value;
}

/** @param {any} element @param {string} name @param {any} value */
function assign(element, name, value) {
  if (name === "style") element.style.cssText = value ?? "";
  else if (name.startsWith("on")) element[name] = value ?? null;
  else if (name === "value") setValue(element, value ?? "");
  else if (name.startsWith("aria-") && typeof value === "boolean")
    element.setAttribute(name, value);
  else if (value === null || value === undefined || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

/** @param {Shape | string | undefined} shape */
function kindOf(shape) {
  return typeof shape === "object" ? `${shape.tag} ${shape.props.key ?? shape.props.class}` : "";
}

/** @param {Shape | string} shape @returns {ChildNode} */
function create(shape) {
  if (typeof shape === "string") return document.createTextNode("");
  return SVG_TAGS.has(shape.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", shape.tag)
    : document.createElement(shape.tag);
}

/** @param {ChildNode} node @param {Shape | string} shape */
function update(node, shape) {
  if (typeof shape === "string") {
    const text = /** @type {Text} */ (node);
    if (!shape.startsWith(text.data)) text.data = shape;
    else if (shape !== text.data) text.appendData(shape.slice(text.length));
    return;
  }
  const before = drawn.get(node)?.props ?? {};
  drawn.set(node, shape);
  place(node, shape.children);
  for (const name of Object.keys({ ...before, ...shape.props })) {
    if (name !== "key" && before[name] !== shape.props[name]) assign(node, name, shape.props[name]);
  }
}

/** @param {Node} parent @param {(Shape | string)[]} shapes */
function place(parent, shapes) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const kind = kindOf(drawn.get(node));
    if (!spare.get(kind)?.push(node)) spare.set(kind, [node]);
  }
  const nodes = shapes.map((shape) => spare.get(kindOf(shape))?.pop() ?? create(shape));
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, shapes[i]);
  });
}

/** @param {Element} root @param {Child} content */
export function render(root, content) {
  place(root, flatten(content));
}

/** @param {string} id An element that is known to be there. */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
