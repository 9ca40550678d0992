// What a room needs beyond the workspace's live updates.

const messages = document.getElementById("messages");

function markRead() {
  const { unread, mark } = messages.dataset;
  if (!unread || document.hidden) return;
  const body = new URLSearchParams({ number: unread });
  // If this fails, the next update tries again.
  fetch(mark, { method: "POST", body, headers: { Accept: "application/json" } }).catch(() => {});
}

function toEnd() {
  messages.scrollTop = messages.scrollHeight;
}

if (messages) {
  markRead();
  document.addEventListener("loopx:updated", markRead);
  document.addEventListener("visibilitychange", markRead);
  document.querySelector("form.composer")?.addEventListener("submit", toEnd);

  document.querySelector("[data-enter-sends]")?.addEventListener("keydown", (event) => {
    // While an input method composes a character, Enter only accepts it.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    event.target.form.requestSubmit();
  });

  // A plot has no height until it has loaded, and then pushes the end out of view.
  messages.addEventListener("load", ({ target }) => {
    const hidden = messages.scrollHeight - messages.scrollTop - messages.clientHeight;
    if (hidden < target.height + 80) toEnd();
  }, true);
}
