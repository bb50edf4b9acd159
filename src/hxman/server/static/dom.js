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

/** Replace an element's children with those of these that are not empty. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const fileName = (path) => path.split(/[\\/]/).pop();
