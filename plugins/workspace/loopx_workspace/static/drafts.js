// Typed text stays until it has been sent or discarded: through updates, errors and reloads.
// It is kept in the tab's sessionStorage, by page, form and field.

import { edited } from "./morph.js";

const TEXT = ":is(textarea, input:is(:not([type]), [type=text], [type=url], [type=number]))[name]";
const FIELDS = `form[method=post i] ${TEXT}`;
const PAGE = `draft ${location.pathname} `;

/** Each field that has been met, and its key. A field may leave the page before its text does. */
const keys = new WeakMap();
/** The fields of the forms that are being sent: what was sent, and whether it was typed over. */
const sending = new Map();

function keyOf(field) {
  if (!keys.has(field)) {
    const { form, name } = field;
    const alike = [...form.querySelectorAll(TEXT)].filter((other) => other.name === name);
    const place = [form.closest("[id]")?.getAttribute("id"), form.getAttribute("action")];
    keys.set(field, PAGE + JSON.stringify([...place, name, alike.indexOf(field)]));
  }
  return keys.get(field);
}

function read(key) {
  return JSON.parse(sessionStorage.getItem(key));
}

/** `over` is what the field held when the typing began. */
function save(field) {
  const key = keyOf(field);
  if (field.value === field.defaultValue) return sessionStorage.removeItem(key);
  const draft = { text: field.value, over: read(key)?.over ?? field.defaultValue };
  try {
    sessionStorage.setItem(key, JSON.stringify(draft));
  } catch {
    sessionStorage.removeItem(key); // It is too long. An older part of it would mislead.
  }
}

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function discardButton(discard) {
  return element("button", { type: "button", onclick: discard }, "Discard");
}

/** An edit that came back must not pass for what is stored, nor hide a newer change. */
export function pointOutEdits(form) {
  form.querySelector(".form-note")?.remove();
  const lines = new Set();
  for (const field of form.querySelectorAll(TEXT)) {
    const draft = read(keyOf(field));
    if (!draft || !(draft.over || field.defaultValue)) continue;
    lines.add("This form has edits of yours that are not saved.");
    if (draft.over !== field.defaultValue) {
      lines.add(`Meanwhile, “${draft.over}” was changed to “${field.defaultValue}”.`);
    }
  }
  if (!lines.size) return;
  const text = element("span", { className: "grow typed" }, [...lines].join("\n"));
  const discard = discardButton(() => HTMLFormElement.prototype.reset.call(form));
  form.prepend(element("p", { className: "callout warn row form-note" }, text, discard));
}

/** Put drafts back in the fields that are new to the page, and show those that have no field. */
export function restore() {
  const fields = [...document.querySelectorAll(FIELDS)];
  const unsent = new Set(Object.keys(sessionStorage).filter((key) => key.startsWith(PAGE)));
  for (const field of sending.keys()) unsent.delete(keyOf(field));
  const restored = new Set();
  for (const field of fields) {
    const isNew = !keys.has(field);
    if (unsent.delete(keyOf(field)) && isNew) {
      field.value = read(keyOf(field)).text;
      edited.add(field.form);
      restored.add(field.form);
    }
  }
  restored.forEach(pointOutEdits);
  showUnsent([...unsent].filter((key) => read(key).text.trim()));
}

function showUnsent(unsent) {
  const shown = document.getElementById("unsent");
  if (shown?.dataset.keys === unsent.join()) return;
  shown?.remove();
  if (!unsent.length) return;
  const discard = discardButton(() => {
    for (const key of unsent) sessionStorage.removeItem(key);
    restore();
  });
  const said = "You typed this, and it was not sent. Its form is no longer here.";
  const box = element(
    "section",
    { id: "unsent", className: "callout warn stack", role: "status" },
    element("p", { className: "row apart" }, said, discard),
    ...unsent.map((key) => element("p", { className: "card pad typed" }, read(key).text)),
  );
  box.dataset.keys = unsent.join();
  document.querySelector("main").prepend(box);
}

/** Note what a form is about to send. Call `sent` or `failed` on the result, once. */
export function beginSending(form, button) {
  const fields = [...form.querySelectorAll(TEXT)];
  for (const field of fields) sending.set(field, { text: field.value, typedOver: false });
  const end = () => {
    for (const field of fields) sending.delete(field);
    restore();
  };
  return {
    failed: end,
    /** Empty the form, but for what was typed meanwhile. Returns whether there was any. */
    sent() {
      // A button that does not mind what the fields hold, such as one for a hint, uses none of it.
      if (button?.formNoValidate) {
        end();
        return true;
      }
      const rests = fields.map((field) => [field, typedSince(field), caretFromEnd(field)]);
      HTMLFormElement.prototype.reset.call(form);
      for (const [field, rest, caret] of rests) {
        if (rest !== null) field.value = rest;
        if (rest && caret) field.setSelectionRange(rest.length - caret, rest.length - caret);
        sessionStorage.removeItem(keyOf(field));
        save(field);
      }
      const goesOn = rests.some(([, rest]) => rest !== null);
      if (goesOn) edited.add(form);
      end();
      return goesOn;
    },
  };
}

/** A message box keeps what follows the message. A field that edits a value keeps it whole. */
function typedSince(field) {
  const { text, typedOver } = sending.get(field);
  if (!typedOver && field.value === text) return null;
  if (typedOver || field.defaultValue || !field.value.startsWith(text)) return field.value;
  return field.value.slice(text.length).trimStart() || null;
}

function caretFromEnd(field) {
  return field.value.length - (field.selectionEnd ?? field.value.length);
}

document.addEventListener("beforeinput", ({ target }) => {
  const sent = sending.get(target);
  if (sent && target.selectionStart < sent.text.length) sent.typedOver = true;
});

document.addEventListener("input", ({ target }) => {
  if (target.form) edited.add(target.form);
  if (target.matches(FIELDS)) save(target);
});

document.addEventListener("reset", ({ target: form }) => {
  for (const field of form.querySelectorAll(TEXT)) sessionStorage.removeItem(keyOf(field));
  form.querySelector(".form-note")?.remove();
  edited.delete(form);
});

// A page's own script may have filled or emptied a field, which fires no event.
addEventListener("pagehide", () => {
  for (const field of document.querySelectorAll(FIELDS)) if (read(keyOf(field))) save(field);
});
