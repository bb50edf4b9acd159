// It is shown in the place of the page that was asked for, so signing in leads straight there.
import { $ } from "./dom.js";
import { t, translatePage } from "./strings.js";

const tell = (key) => Object.assign($(".notice"), { hidden: false, textContent: t(key) });
const address = new URL(location);

translatePage();
if (address.searchParams.has("token")) tell("wrongToken");
address.searchParams.delete("token");
history.replaceState(null, "", address);

$("form").onsubmit = async (event) => {
  event.preventDefault();
  const body = JSON.stringify({ token: $("input").value });
  const answer = await fetch("api/session", { method: "POST", headers: { "Content-Type": "application/json" }, body })
    .catch(() => null);
  if (answer?.ok) location.reload();
  else tell(answer?.status === 401 ? "wrongToken" : "unreachable");
};
