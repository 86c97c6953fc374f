// Presses buttons, copies commands, and refreshes the page in place.
"use strict";

const seconds = Number(document.body.dataset.refresh);
const one = (selector) => document.querySelector(selector);

// The login ends here. Unlike a cookie, this storage is not shared with the host's other ports.
if (location.hash.startsWith("#proof=")) {
  localStorage.setItem("proof", location.hash.slice("#proof=".length));
  localStorage.setItem("home", location.pathname);
  history.replaceState(null, "", location.pathname);
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // over plain HTTP, only localhost has a clipboard
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function ask(question, label, action) {
  const dialog = one("dialog");
  one("dialog p").textContent = question;
  one("dialog label").hidden = action !== "pause";
  one("dialog .first").textContent = `Yes, ${label.toLowerCase()}`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

let hiding;
async function press(button) {
  // Read now, since a refresh may give the button to another task while the question is open.
  const { do: address, action, question } = button.dataset;
  if (question && !(await ask(question, button.textContent, action))) return;
  const length = action === "pause" ? `&for=${one("dialog select").value}` : "";
  const said = one("#said");
  let isDone = false;
  one("main").inert = true;
  try {
    const headers = { "X-Proof": localStorage.getItem("proof") ?? "" };
    const signal = AbortSignal.timeout(30_000);
    const reply = await fetch(address + length, { method: "POST", headers, signal });
    [said.textContent, isDone] = [await reply.text(), reply.ok];
  } catch {
    said.textContent = "The monitor did not answer, so that may not have been done.";
  }
  await refresh();
  one("main").inert = false;
  said.className = isDone ? "good" : "bad";
  said.hidden = false;
  clearTimeout(hiding);
  if (isDone) hiding = setTimeout(() => (said.hidden = true), 4000 + 60 * said.textContent.length);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-do]")) press(target);
  if (target.matches("#said")) target.hidden = true;
});
document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.submit();
});

// Nodes are changed and never moved, so that the focus, a selection and scrolling stay.
function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches?.("[data-copy]") && fresh.matches("[data-copy]")) return;
  if (!old.attributes) return void (old.nodeValue = fresh.nodeValue);
  if (old.id === "output") return follow(old, fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "inert") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const id = (node) => node.id ?? "";
  const wanted = new Set([...fresh.childNodes].map(id));
  let rest = [...old.childNodes].filter((node) => wanted.has(id(node)) || node.remove());
  for (const node of [...fresh.childNodes]) {
    const place = id(node) ? rest.findIndex((other) => id(other) === id(node)) : 0;
    if (rest[place]?.nodeName === node.nodeName && id(rest[place]) === id(node)) {
      rest.splice(0, place).forEach((passed) => passed.remove());
      update(rest.shift(), node);
    } else {
      old.insertBefore(node, rest[0] ?? null);
      node.querySelector?.("#output")?.scrollTo(0, 1e9);
    }
  }
  rest.forEach((node) => node.remove());
}

// The monitor sends the last lines. Those before them stay, since someone may be reading them.
function follow(old, fresh) {
  const isAtEnd = old.scrollTop + old.clientHeight >= old.scrollHeight - 8;
  const [lines, kept] = [old.textContent.split("\n"), fresh.dataset.first - old.dataset.first];
  const fits = kept >= 0 && kept <= lines.length;
  const text = [...(fits ? lines.slice(0, kept) : []), fresh.textContent].join("\n");
  if (!fits) old.dataset.first = fresh.dataset.first;
  if (text.startsWith(old.textContent)) old.append(text.slice(old.textContent.length));
  else old.textContent = text;
  old.normalize();
  if (isAtEnd) old.scrollTop = old.scrollHeight;
}

let latest = 0;
async function refresh() {
  const turn = ++latest;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (turn !== latest) return;
    // A task that ends gains a summary and its changes above the output that is being followed.
    const output = one("#output");
    const before = output?.getBoundingClientRect();
    update(one("main"), fresh.querySelector("main"));
    if (output?.isConnected && before.top < innerHeight && before.bottom > 0) {
      scrollBy(0, output.getBoundingClientRect().top - before.top);
    }
    document.title = fresh.title;
    one("#lost").hidden = true;
  } catch {
    one("#lost").hidden = false;
  }
}

async function keepFresh() {
  await refresh();
  setTimeout(keepFresh, seconds * 1000);
}

one("#output")?.scrollTo(0, 1e9);
if (seconds) setTimeout(keepFresh, seconds * 1000);
