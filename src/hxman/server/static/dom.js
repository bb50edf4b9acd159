export const $ = (selector) => document.querySelector(selector);

/** Make an element from "tag.class". Strings always become text, never markup. */
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("--")) element.style.setProperty(key, value);
    else element[key] = value;
  }
  return fill(element, ...children);
}

/** Replace an element's children with those of these that are not empty.
 * The focus passes to a new element that has the same `focusKey`. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.focusKey;
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (focused) [...element.querySelectorAll("a, button, input")].find((one) => one.focusKey === focused)?.focus({ preventScroll: true });
  return element;
}

/** Copy a text, and say so on the button that was pressed. */
export async function copy(text, button, done) {
  try {
    await navigator.clipboard.writeText(text);
  } catch { // Over plain HTTP, a page has only the old way.
    const field = button.parentElement.appendChild(h("input", { value: text }));
    field.select();
    document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.textContent = done;
}

export const fileName = (path) => path.split(/[\\/]/).pop();

/**
 * Return as much of a path's end as tells it from some others.
 * @param {string} path
 * @param {string[]} others
 */
export function distinctName(path, others) {
  const parts = path.split("/");
  for (let length = 1; length < parts.length; length++) {
    const end = parts.slice(-length).join("/");
    if (!others.some((other) => other !== path && other.endsWith(`/${end}`))) return end;
  }
  return path;
}
