// Shows the offline page when the server cannot be reached. It keeps nothing of any learner's,
// because others may use the same browser.

const CACHE = "offline";
const PAGE = "/offline";
const FILES = [
  "/static/workspace/base.css",
  "/static/learning/site.css",
  "/static/learning/site.js",
  "/static/learning/icon-192.png",
];
// What a proxy answers when no web process is behind it.
const UNREACHABLE = [502, 503, 504];

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll([PAGE, ...FILES])));
  self.skipWaiting();
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

async function orKept(request, kept) {
  const reply = await fetch(request).catch(() => null);
  if (reply && !UNREACHABLE.includes(reply.status)) return reply;
  return (await caches.match(kept)) ?? reply ?? Response.error();
}

self.addEventListener("fetch", (event) => {
  const { request } = event;
  const path = new URL(request.url).pathname;
  if (request.method !== "GET") return;
  if (request.mode === "navigate") event.respondWith(orKept(request, PAGE));
  else if (FILES.includes(path)) event.respondWith(orKept(request, path));
});
