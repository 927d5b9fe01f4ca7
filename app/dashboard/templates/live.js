// Asks for the page again every second and changes only what differs,
// so that focus, scroll position, typed text and open sections stay as the reader left them.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const named = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  old.normalize();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const alike = next && !next.id && next.nodeName === child.nodeName;
    const match = child.id ? named.get(child.id) : alike && next;
    if (match) update(match, child);
    if (next && match === next) next = next.nextSibling;
    else old.insertBefore(match || child, next);
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
}

async function follow(version = "") {
  const connection = document.getElementById("connection");
  let state = "Live";
  try {
    const address = location.href;
    const response = await fetch(address, { headers: { "If-None-Match": version } });
    const text = await response.text();
    if (response.status === 403) state = "Disconnected";
    // An answer to an earlier search would take what was typed since out of the links.
    if (response.status !== 304 && address === location.href) {
      const page = new DOMParser().parseFromString(text, "text/html");
      const focused = document.activeElement;
      update(document.querySelector("main"), page.querySelector("main"));
      if (document.activeElement !== focused) focused.focus({ preventScroll: true });
      document.title = page.title;
      version = response.headers.get("ETag") ?? "";
    }
  } catch {
    state = "Disconnected";
  }
  if (connection.textContent !== state) connection.textContent = state;
  connection.className = state === "Live" ? "badge good" : "badge bad";
  setTimeout(follow, document.hidden ? 5000 : 1000, version);
}

// What is typed counts at once: it goes into the address, so that the filters and Back keep it.
document.addEventListener("input", (event) => {
  if (event.target.name !== "q") return;
  const address = new URL(location.href);
  address.searchParams.set("q", event.target.value);
  address.searchParams.delete("page");
  history.replaceState(null, "", address);
  for (const link of document.querySelectorAll(".filters nav a")) {
    const target = new URL(link.href);
    target.searchParams.set("q", event.target.value);
    link.href = target;
  }
});

// The cookie holds the token now, so it need not be on the screen.
const opened = new URL(location.href);
opened.searchParams.delete("token");
history.replaceState(null, "", opened);

follow();
