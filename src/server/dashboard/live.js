// Keeps the page current by fetching it again. The server does all the rendering.
const PAUSE_MS = 2000;
const indicator = document.getElementById("live");

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (response.status === 401) return location.reload();
  if (response.status === 429 || response.status >= 500) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const shown = document.querySelector("main");
  // Only what has changed is replaced, so the rest keeps its focus and scroll position.
  if (fresh.children.length !== shown.children.length) return shown.replaceWith(fresh);
  [...fresh.children].forEach((part, index) => {
    if (!part.isEqualNode(shown.children[index])) shown.children[index].replaceWith(part);
  });
}

function show(state, text) {
  indicator.className = state;
  if (indicator.textContent !== text) indicator.textContent = text;
}

async function keepCurrent() {
  show("Completed", "Live");
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (document.hidden || !getSelection().isCollapsed) {
      show("Stopped", "Paused");
      continue;
    }
    await refresh().then(() => show("Completed", "Live"), () => show("Failed", "Not updating"));
  }
}

keepCurrent();
