// Replaces each [data-live] part with the server's newest. With no answer, nothing stays green.
(() => {
  const EVERY_MS = 3000;
  const PATIENCE_MS = 10000;
  const parts = [...document.querySelectorAll("[data-live]")];
  const shown = new Map(parts.map((part) => [part, part.innerHTML]));
  let answeredAt = Date.now();

  async function refresh() {
    try {
      // A URL that was opened with a password in it cannot be the base of a fetch.
      const response = await fetch(location.origin + document.body.dataset.source, {
        headers: { "X-Refresh": "1" },
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of parts) {
        const fresh = page.getElementById(part.id).innerHTML;
        if (fresh !== shown.get(part)) shown.set(part, (part.innerHTML = fresh));
      }
      const newer = document.getElementById("newer");
      if (newer) newer.hidden = newer.dataset.evidence === page.getElementById("newer").dataset.evidence;
      answeredAt = Date.now();
      document.body.classList.remove("lost");
    } catch {
      document.body.classList.add("lost");
    }
    setTimeout(refresh, EVERY_MS);
  }
  setTimeout(refresh, EVERY_MS);

  // A phone stops the timers of a page that is out of sight.
  document.addEventListener("visibilitychange", () => {
    if (Date.now() - answeredAt > EVERY_MS + PATIENCE_MS) document.body.classList.add("lost");
  });

  // A second click would send a second command. A download leaves the page where it is.
  for (const form of document.querySelectorAll(".command form")) {
    form.addEventListener("submit", () => {
      const button = form.querySelector("button");
      button.disabled = true;
      setTimeout(() => (button.disabled = false), PATIENCE_MS);
    });
  }
})();
