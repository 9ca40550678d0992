// Forms are sent in the background, so that a refusal loses nothing that was typed.

import { holdAll, isHeld, watching } from "./clicks.js";
import { beginSending, pointOutEdits, restore } from "./drafts.js";
import { refresh, start } from "./live.js";
import { edited } from "./morph.js";

const STALE = 409;
const MAX_UPLOAD = 32 * 1024 * 1024;
let toastTimer;

/** One that `stays` goes at the next click. A merge can be refused after minutes. */
function toast(text, stays = false) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  if (!stays) toastTimer = setTimeout(toast, 3000 + 40 * text.length, "", true);
}

/** `html` is the server's own wording of `message`, with links, and everything else escaped. */
function complain(form, { message, html }) {
  const hasFields = form.querySelector("input:not([type=hidden]), textarea, select");
  const isShown = form.checkVisibility() || form.firstElementChild?.checkVisibility();
  const said = document.createElement("p");
  Object.assign(said, { className: "callout bad form-error", role: "alert", textContent: message });
  if (html) said.innerHTML = html;
  if (!hasFields || !isShown) return toast(said.textContent, true);
  toast("", true);
  edited.add(form);
  watching(() => {
    form.append(said);
    said.scrollIntoView({ block: "nearest" });
  });
}

async function send(form, button, body = new FormData(form, button)) {
  const large = [...body.values()].find((value) => value.size > MAX_UPLOAD);
  if (large) throw new Error(`${large.name} is larger than the limit of 32 MiB.`);
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const options = { method: "POST", body, headers: { Accept: "application/json" } };
  const response = await fetch(action, options).catch(() => {
    throw new Error("The server does not answer. Is `loopx serve` running?");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  if (reply.agreed) {
    if (!confirm(reply.error)) throw new Error("Nothing was changed.");
    body.set("agreed", reply.agreed);
    return send(form, button, body);
  }
  const error = new Error(reply.error ?? `The server answered ${response.status}.`);
  throw Object.assign(error, { html: reply.html, status: response.status });
}

async function follow(form, text, { location: target = location.href, notice = "" }) {
  const url = new URL(target, location.href);
  if (url.pathname + url.search !== location.pathname + location.search) {
    text.sent();
    if (url.pathname === "/login") sessionStorage.clear(); // Signed out: leave no draft behind.
    sessionStorage.setItem("notice", notice);
    return location.assign(url);
  }
  await refresh({}, form);
  if (!text.sent()) form.closest("dialog")?.close();
  holdAll(); // The second half of a double click may be on its way.
  toast(notice);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const isPost = form.getAttribute("method")?.toLowerCase() === "post";
  if (event.defaultPrevented || !isPost || event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return;
  form.querySelector(".form-error")?.remove();
  form.ariaBusy = "true";
  toast(event.submitter?.dataset.busy ?? "", true);
  const text = beginSending(form, event.submitter);
  try {
    await follow(form, text, await send(form, event.submitter));
  } catch (error) {
    if (error.status === STALE) {
      await refresh({}, form);
      pointOutEdits(form);
    }
    watching(text.failed);
    complain(form, error);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  const buttons = event.target.form?.querySelectorAll("button:not([formmethod], [type=button])");
  if (buttons?.length === 1) buttons[0].click();
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (isHeld(event)) {
    event.preventDefault();
    if (event.detail < 2) toast("That button had only just come there, so nothing was done.");
    return;
  }
  toast("", true);
  document.getElementById(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  if (target.closest("[data-closes]")) target.closest("dialog").close();
  if (target.closest("[data-opens], [data-closes]")) holdAll();
});

const notify = document.getElementById("notify");
notify.hidden = window.Notification?.permission !== "default";
notify.onclick = async () => (notify.hidden = (await Notification.requestPermission()) !== "default");

for (const log of document.querySelectorAll("[data-follow]")) log.scrollTop = log.scrollHeight;
toast(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
restore();
holdAll();
start();
