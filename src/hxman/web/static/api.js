import { t } from "./strings.js";

async function call(route, options = {}) {
  let response;
  try {
    response = await fetch(`api/${route}`, options);
  } catch {
    throw new Error(t("unreachable"));
  }
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  const error = new Error(refusal.detail ?? `${response.status} ${response.statusText}`);
  throw Object.assign(error, { isFinal: response.status < 500 });
}

export const get = (route, parameters = {}) => call(`${route}?${new URLSearchParams(parameters)}`);

export const post = (route, body) =>
  call(route, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

const UPLOAD_MB = 30;

export async function upload(file) {
  // A browser reports a refusal that comes in mid-upload as a lost connection.
  if (file.size > UPLOAD_MB * 1e6) throw new Error(t("tooLarge", UPLOAD_MB));
  const body = new FormData();
  body.append("image", file);
  return (await call("uploads", { method: "POST", body })).id;
}
