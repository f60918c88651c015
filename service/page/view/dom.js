// Elements are changed in place, so that focus and a click in progress survive each drawing.
// Text goes in as text only: a file's name can never become markup.

export const $ = (id) => document.getElementById(id);

/** The description of an element, whose content is text or a list of descriptions. */
export const h = (tag, attributes, content = "") => ({ tag, attributes, content });

const drawn = new WeakMap();

/** Attributes that are false, null or undefined are left off. */
export function set(element, attributes, content) {
  const before = drawn.get(element) ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name] ?? false;
    if (value === before[name]) continue;
    if (value === false) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  drawn.set(element, attributes);
  if (content !== undefined) fill(element, content);
}

export function fill(element, content) {
  if (!Array.isArray(content)) {
    if (element.textContent !== String(content)) element.textContent = content;
    return;
  }
  let child = element.firstChild;
  for (const { tag, attributes, content: inner } of content.filter(Boolean)) {
    if (child?.localName !== tag) child = element.insertBefore(document.createElementNS(element.namespaceURI, tag), child);
    set(child, attributes, inner);
    child = child.nextSibling;
  }
  while (child && element.lastChild !== child) element.lastChild.remove();
  child?.remove();
}

const reasons = new Map();

/** Whether any of `values` is another than when `name` was last asked about. */
export function hasChanged(name, ...values) {
  const before = reasons.get(name);
  reasons.set(name, values);
  return !before || values.some((value, index) => value !== before[index]);
}

export const classes = (wanted) => Object.keys(wanted).filter((name) => wanted[name]).join(" ");
