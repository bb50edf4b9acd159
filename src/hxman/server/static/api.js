import { currentLanguage, t } from "./strings.js";

async function call(route, options = {}) {
  let response;
  try {
    // The server writes its refusals and warnings in the page's language.
    const headers = { ...options.headers, "Hxman-Language": currentLanguage() };
    response = await fetch(`api/${route}`, { ...options, headers });
  } catch {
    throw new Error(t("unreachable"));
  }
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401) location.reload(); // To the form for signing in.
  const { detail } = await response.json().catch(() => ({}));
  const isFinal = response.status < 500;
  // A proxy's refusal has no sentence of ours.
  const reason = typeof detail === "string" ? detail : t(isFinal ? "refused" : "serverFault", response.status);
  throw Object.assign(new Error(reason), { isFinal });
}

const encoded = (parameters) => new URLSearchParams(
  Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one])));

export const urlOf = (route, parameters) => `api/${route}?${encoded(parameters)}`;

export const get = (route, parameters = {}) => call(`${route}?${encoded(parameters)}`);

export const post = (route, body) =>
  call(route, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

export const remove = (route, parameters = {}) => call(`${route}?${encoded(parameters)}`, { method: "DELETE" });

const UPLOAD_MB = 30;

export async function upload(file) {
  // A browser reports a refusal that comes in mid-upload as a lost connection.
  if (file.size > UPLOAD_MB * 1e6) throw new Error(t("tooLarge", UPLOAD_MB));
  const body = new FormData();
  body.append("image", file);
  return (await call("uploads", { method: "POST", body })).id;
}

/** What this user may do. It is filled in before the first view is drawn. */
export const session = { extras: /** @type {string[]} */ ([]), isKnown: false };
