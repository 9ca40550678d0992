// The review page: files load as they are read, lines take comments, and keys move about.

import { watching } from "./clicks.js";

const LINE = "td > button[value]";
const dialog = document.getElementById("comment");
const files = () => [...document.querySelectorAll(".file")];

/** For each file that has begun to load: what it was asked for, and the promise of that. */
const loads = new WeakMap();
/** The files that are to be shown whole, however long. */
const whole = new WeakSet();

function load(file) {
  const source = file.dataset.source + (whole.has(file) ? "&all" : "");
  // The merged commit is made anew for each look, so its id does not tell whether it has changed.
  const key = file.dataset.work + source.replace(/&new=\w+/, "");
  if (loads.get(file)?.key !== key) loads.set(file, { key, done: fill(file, source, key) });
  return loads.get(file).done;
}

async function fill(file, source, key) {
  const response = await fetch(source).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => null) : null;
  if (loads.get(file).key !== key) return;
  const lines = file.querySelector(".lines");
  if (html === null) {
    loads.delete(file);
    lines.innerHTML = '<p class="callout bad" role="alert">This file did not load. Trying again…</p>';
    return;
  }
  const focused = lines.contains(document.activeElement) && document.activeElement.value;
  watching(() => (lines.innerHTML = html));
  lines.dataset.source = source;
  const buttons = [...lines.querySelectorAll(LINE)];
  const stop = buttons.find((button) => button.value === focused) ?? buttons[0];
  if (stop) stop.tabIndex = 0;
  if (focused) stop?.focus({ preventScroll: true });
}

const nearby = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => load(target)),
  { rootMargin: "300px 0px" },
);

/** A file that is far from view keeps its old lines until the reader comes near it again. */
function watch() {
  nearby.disconnect();
  files().forEach((file) => nearby.observe(file));
}

/** The address says which work the reader began with, so that the server can tell of a change. */
function pin() {
  const url = new URL(location.href);
  const { at } = document.getElementById("review").dataset;
  if (url.searchParams.get("at") || !at) return;
  url.searchParams.set("at", at);
  history.replaceState(null, "", url);
}

function comment(button) {
  const shown = new URL(button.closest(".lines").dataset.source, location.href).searchParams;
  const { elements } = dialog.querySelector("form");
  for (const name of ["old", "new", "todo", "path"]) elements[name].value = shown.get(name) ?? "";
  elements.line.value = button.value;
  const path = button.closest(".file").querySelector(".diff-head code").textContent;
  dialog.querySelector("h2").textContent = `${button.ariaLabel} of ${path}`;
  dialog.querySelector("pre").textContent = button.parentElement.nextElementSibling.textContent;
  dialog.showModal();
  // The lines are drawn afresh with the comment, so the browser has no button to go back to.
  const file = button.closest(".file");
  dialog.onclose = () => focusLine(file.querySelector(`${LINE}[value="${button.value}"]`));
}

/** Tab stops once in each file, at the line that was last visited. */
function focusLine(button) {
  if (!button) return;
  button.closest(".lines").querySelector(`${LINE}[tabindex="0"]`)?.setAttribute("tabindex", -1);
  button.tabIndex = 0;
  button.focus();
}

function stepLine(step) {
  const file = document.activeElement.closest(".file");
  const buttons = [...(file?.querySelectorAll(LINE) ?? [])];
  const next = buttons[buttons.indexOf(document.activeElement) + step];
  focusLine(next);
  return Boolean(next);
}

function stepFile(step) {
  const all = files();
  const current = all.indexOf(document.activeElement.closest(".file"));
  const inView = all.find((file) => file.getBoundingClientRect().bottom > 0);
  const next = current < 0 ? inView : all[current + step];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView();
  return true;
}

function stepTodo(step) {
  const links = [...document.querySelectorAll("#parts a")];
  links[links.findIndex((link) => link.ariaCurrent) + step]?.click();
  return true;
}

/** Each returns whether it has used the key. */
const KEYS = {
  ArrowDown: () => stepLine(1),
  ArrowUp: () => stepLine(-1),
  j: () => stepFile(1),
  k: () => stepFile(-1),
  n: () => stepTodo(1),
  p: () => stepTodo(-1),
};

document.addEventListener("keydown", (event) => {
  const isModified = event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;
  if (isModified || event.target.closest("dialog, input, textarea, select")) return;
  if (KEYS[event.key]?.()) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  if (target.closest(LINE)) comment(target.closest(LINE));
  if (target.closest("[data-all]")) {
    whole.add(target.closest(".file"));
    load(target.closest(".file"));
  }
});

document.addEventListener("loopx:updated", () => {
  pin();
  watch();
});

// On a phone the lists are above the diff, and would push it far down.
if (matchMedia("(max-width: 1100px)").matches) {
  for (const list of document.querySelectorAll("#parts, #tree")) list.open = false;
}
pin();
watch();
