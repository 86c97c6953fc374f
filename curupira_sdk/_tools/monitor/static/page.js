// Copies commands, and refreshes the page in place.
"use strict";

const seconds = Number(document.body.dataset.refresh);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // over plain HTTP, only localhost has a clipboard
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 2000);
});

// Only what differs is replaced, so that the focus, a selection and a scrolled log stay.
function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches?.("[data-copy]") && fresh.matches?.("[data-copy]")) return;
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  if (before.length === after.length && old.cloneNode().isEqualNode(fresh.cloneNode())) {
    before.forEach((child, place) => update(child, after[place]));
  } else {
    old.replaceWith(fresh);
  }
}

async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    update(document.querySelector("main"), fresh.querySelector("main"));
    document.title = fresh.title;
    lost.hidden = true;
  } catch {
    lost.hidden = false;
  }
  setTimeout(refresh, seconds * 1000);
}

if (seconds) setTimeout(refresh, seconds * 1000);
