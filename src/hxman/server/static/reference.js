// The OpenAPI description, as a page.
import { $, h } from "./dom.js";

const { paths, components } = await (await fetch("api/openapi.json")).json();
const LIMITS = { minimum: "from", maximum: "to", maxLength: "longest", maxItems: "at most", default: "default" };

function typeOf(schema) {
  const name = schema.$ref?.split("/").pop();
  if (name) return h("a", { href: `#${name}` }, name);
  if (schema.anyOf) return schema.anyOf.map((one, at) => [at ? " or " : "", typeOf(one)]);
  const limits = Object.entries(LIMITS)
    .filter(([key]) => key in schema && !(schema[key] > 1e18))
    .map(([key, word]) => `${word} ${schema[key]}`);
  const kind = schema.items ? ["list of ", typeOf(schema.items)] : schema.enum?.join(" | ") ?? schema.type;
  return [kind, limits.length && h("small", {}, ` (${limits.join(", ")})`)];
}

const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

const table = (rows) =>
  h("table", {}, rows.map(({ name, required, schema }) =>
    h("tr", {}, h("td", {}, name, required && "*"), h("td", {}, typeOf(schema)), h("td", {}, prose(schema.description)))));

const content = (name, body) =>
  Object.entries(body?.content ?? {}).map(([type, { schema = {} }]) =>
    ({ name, schema: { ...schema, description: type } }));

/** Each route and each schema is one line, which opens to show the rest. */
const section = (id, title, summary, ...content) =>
  h("details", { id }, h("summary", {}, h("h3", {}, title), h("small", {}, prose(summary))), content);

$("main").append(h("h2", {}, "Routes"));
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description = "", parameters = [], requestBody, responses, "x-example": example }] of Object.entries(methods)) {
    const [summary, ...rest] = description.split("\n\n");
    $("main").append(section(`${method}-${path}`, `${method.toUpperCase()} ${path}`, summary,
      rest.map((paragraph) => h("p", {}, prose(paragraph))),
      h("pre", { tabIndex: 0 }, example),
      table([...parameters, ...content("(body)", requestBody), ...content("(answer)", responses[200] ?? responses[202])])));
  }
}
$("main").append(h("h2", {}, "Schemas"));
for (const [title, { description, properties = {}, required = [] }] of Object.entries(components.schemas)) {
  const members = Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) }));
  $("main").append(section(title, title, description, table(members)));
}

function openTarget() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!target) return;
  target.open = true;
  target.scrollIntoView();
}
addEventListener("hashchange", openTarget);
openTarget();
