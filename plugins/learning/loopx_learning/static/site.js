// What makes the learners' site an app: its service worker, and a clear state when offline.

// Browsers have none on plain HTTP, other than on loopback.
navigator.serviceWorker?.register("/service-worker.js");

function showNetwork() {
  document.documentElement.toggleAttribute("data-no-network", !navigator.onLine);
}

addEventListener("online", showNetwork);
addEventListener("offline", showNetwork);
showNetwork();

async function retry() {
  const reply = await fetch("/healthz").catch(() => null);
  if (!reply?.ok) setTimeout(retry, 2000);
  else if (location.pathname === "/offline") location.replace("/");
  else location.reload();
}

if (document.querySelector("[data-retries]")) setTimeout(retry, 2000);
