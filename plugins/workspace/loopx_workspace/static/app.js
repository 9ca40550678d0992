// Forms are sent in the background, so that a refusal loses nothing that was typed.

import { refresh, start } from "./live.js";
import { edited } from "./morph.js";

const MAX_UPLOAD = 32 * 1024 * 1024;
let toastTimer;

/** One that `stays` goes at the next click. A merge can be refused after minutes. */
function toast(text, stays = false) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  if (!stays) toastTimer = setTimeout(toast, 3000 + 40 * text.length, "", true);
}

function complain(form, text) {
  if (!form.querySelector("input:not([type=hidden]), textarea, select")) return toast(text, true);
  const message = document.createElement("p");
  Object.assign(message, { className: "callout bad form-error", role: "alert", textContent: text });
  edited.add(form);
  form.append(message);
  message.scrollIntoView({ block: "nearest" });
}

async function send(form, button) {
  const body = new FormData(form, button);
  const large = [...body.values()].find((value) => value.size > MAX_UPLOAD);
  if (large) throw new Error(`${large.name} is larger than the limit of 32 MiB.`);
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const options = { method: "POST", body, headers: { Accept: "application/json" } };
  const response = await fetch(action, options).catch(() => {
    throw new Error("The server does not answer. Is `loopx serve` running?");
  });
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.error ?? `The server answered ${response.status}.`);
  return reply;
}

async function follow(form, { location: target = location.href, notice = "" }) {
  const url = new URL(target, location.href);
  if (url.pathname + url.search !== location.pathname + location.search) {
    sessionStorage.setItem("notice", notice);
    return location.assign(url);
  }
  edited.delete(form);
  form.closest("dialog")?.close();
  HTMLFormElement.prototype.reset.call(form);
  await refresh();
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
  try {
    await follow(form, await send(form, event.submitter));
  } catch (error) {
    complain(form, error.message);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("input", ({ target }) => target.form && edited.add(target.form));

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  const buttons = event.target.form?.querySelectorAll("button:not([formmethod], [type=button])");
  if (buttons?.length === 1) buttons[0].click();
});

document.addEventListener("click", ({ target }) => {
  toast("", true);
  document.getElementById(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  if (target.closest("[data-closes]")) target.closest("dialog").close();
});

const notify = document.getElementById("notify");
notify.hidden = window.Notification?.permission !== "default";
notify.onclick = async () => (notify.hidden = (await Notification.requestPermission()) !== "default");

for (const log of document.querySelectorAll("[data-follow]")) log.scrollTop = log.scrollHeight;
toast(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
start();
