// A click must mean what the person saw. So a button that has only just appeared, moved or
// changed its meaning takes none: whoever clicks there was aiming at something else.

/** Longer than a slow double click, and shorter than it takes to read a button and aim at it. */
const HOLD = 600;
const BUTTONS = "form[method=post i] button:not([type=button])";
const VERSIONS = "[name=seen], [name=digest]";

const timers = new WeakMap();

/** `data-held` is "pointer", or "all" if the keyboard's focus is no safe aim either. */
function hold(button, from = "pointer") {
  if (button.dataset.held !== "all") button.dataset.held = from;
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => delete button.dataset.held, HOLD));
}

export function holdAll() {
  for (const button of document.querySelectorAll(BUTTONS)) hold(button);
}

function look(button) {
  const versions = [...button.form.querySelectorAll(VERSIONS)].map((field) => field.value);
  const action = button.getAttribute("formaction") ?? button.form.getAttribute("action");
  const meaning = JSON.stringify([action, button.textContent, ...versions]);
  return { meaning, box: button.getBoundingClientRect() };
}

// A line of text that streams in above a button nudges it, and that must not make it unusable.
function hasMoved(before, after) {
  const [across, down] = [after.x - before.x, after.y - before.y].map(Math.abs);
  return across > 4 || down > (before.height * 2) / 3;
}

/** Run `change`, which alters the page at once, and hold each button that it affects. */
export function watching(change) {
  const before = new Map([...document.querySelectorAll(BUTTONS)].map((b) => [b, look(b)]));
  change();
  const after = [...document.querySelectorAll(BUTTONS)].map((b) => [b, look(b)]);
  for (const [button, now] of after) {
    const then = before.get(button);
    if (then && then.meaning !== now.meaning) hold(button, "all");
    else if (!then || hasMoved(then.box, now.box)) hold(button);
  }
}

/** Whether this click was at a button that is held. */
export function isHeld({ target, detail, clientX: x, clientY: y }) {
  if (!detail) return target.closest("[data-held=all]") !== null; // It came from the keyboard.
  if (target.closest("a, button:not([data-held]), input, select, textarea")) return false;
  return [...document.querySelectorAll("[data-held]")].some((button) => {
    const { left, right, top, bottom } = button.getBoundingClientRect();
    return left <= x && x < right && top <= y && y < bottom;
  });
}
