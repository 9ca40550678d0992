// Keeps the elements marked `data-live` up to date, and tells the desktop of new gates.

import { watching } from "./clicks.js";
import { restore } from "./drafts.js";
import { edited, morph } from "./morph.js";

const root = document.documentElement;
// Times in words, and workers' heartbeats, change with no commit.
const SLOW_POLL = 30_000;
// However fast commits come, a page asks for itself at most this often.
const PAUSE = 250;

let latest = root.dataset.version;
let drawnAt = Date.now();
let queue = Promise.resolve();
let waiting = false;

/**
 * Draw the page afresh. The promise ends once it shows all that was committed before the call.
 * `form` is brought up to date though it has been typed in, and its fields keep their text.
 */
export function refresh(headers = {}, form = null) {
  return (queue = queue.then(() => draw(headers, form)).catch(() => setOnline(false)));
}

async function draw(headers, form) {
  drawnAt = Date.now();
  const response = await fetch(location.href, { headers });
  if (response.status === 401) return location.reload();
  setOnline(response.status < 500);
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const focused = document.activeElement;
  watching(() => {
    const wasEdited = edited.delete(form);
    for (const region of document.querySelectorAll("[data-live]")) {
      const copy = fresh.getElementById(region.getAttribute("id"));
      if (copy) morph(region, copy);
    }
    if (wasEdited) edited.add(form);
    restore();
  });
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // It was moved.
  document.title = fresh.title;
  root.dataset.version = fresh.documentElement.dataset.version;
  document.dispatchEvent(new Event("loopx:updated"));
}

async function catchUp() {
  const polled = document.querySelector("[data-poll]");
  const due = Date.now() - drawnAt >= (polled ? polled.dataset.poll * 1000 : SLOW_POLL);
  const behind = latest !== root.dataset.version;
  if (waiting || document.hidden || !(due || behind)) return;
  waiting = true;
  const asked = latest;
  await refresh(behind ? { "LoopX-Version": asked } : {});
  if (latest === asked) latest = root.dataset.version;
  setTimeout(() => {
    waiting = false;
    catchUp();
  }, PAUSE);
}

function setOnline(online) {
  root.toggleAttribute("data-offline", !online);
  document.getElementById("connection").textContent = online ? "Live" : "Offline";
}

function hear(version) {
  if (version === null) return refresh(); // The stream broke. This finds out why.
  setOnline(true);
  latest = version;
  catchUp();
}

function announce(gates) {
  const since = Number(localStorage.getItem("announced") ?? root.dataset.now);
  const fresh = gates.filter((gate) => gate.opened_at > since);
  localStorage.setItem("announced", Math.max(since, ...fresh.map((gate) => gate.opened_at)));
  if (window.Notification?.permission !== "granted") return;
  for (const gate of fresh.slice(0, 3)) {
    const options = { body: gate.question, tag: gate.url };
    new Notification(`${gate.project} needs you`, options).onclick = () => window.open(gate.url);
  }
}

function listen(tell) {
  const events = new EventSource("/events");
  events.onmessage = (event) => {
    const { version, gates } = JSON.parse(event.data);
    tell(version);
    announce(gates);
  };
  events.onerror = () => {
    tell(null);
    // The browser tries again by itself after a lost connection, but not after an error reply.
    if (events.readyState === EventSource.CLOSED) setTimeout(listen, 5000, tell);
  };
}

export function start() {
  // A browser opens six connections to a server. So one tab listens, and tells the others.
  const tabs = new BroadcastChannel("loopx");
  let told;
  const tell = (version) => {
    tabs.postMessage((told = version));
    hear(version);
  };
  tabs.onmessage = ({ data }) => {
    if (data !== "hello") hear(data);
    else if (told) tabs.postMessage(told);
  };
  tabs.postMessage("hello"); // Something may have been committed since this page was drawn.
  if (navigator.locks) navigator.locks.request("events", () => new Promise(() => listen(tell)));
  else listen(hear);
  document.addEventListener("visibilitychange", catchUp);
  setInterval(catchUp, 500);
}
