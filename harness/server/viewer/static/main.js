// Shows the page that the address names.

import { currentAddress } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { runsPage } from "./runs-page.js";
import { sessionsPage } from "./sessions-page.js";
import { offerThemes } from "./theme.js";

// A page has a `title`, and `open(side, main)`, which returns `{ show(id, query), close() }`.
// With a `focus()` too, it gets a skip link to its message box.
const PAGES = { sessions: sessionsPage, runs: runsPage };

const [side, main, links, menu, toContent, toMessage] = ["#side", "main", "#pages", "#menu", "#to-content", "#to-message"].map(
  (at) => document.querySelector(at),
);
let current = null;
offerThemes(document.querySelector("#theme"));
const offered = await get("viewer/pages").catch(() => ["sessions"]);

function route() {
  const { page, id, query } = currentAddress();
  const name = offered.includes(page) ? page : "sessions";
  // On a narrow screen the list is behind a button, and stays open until something is chosen.
  menu.ariaExpanded = !id && name !== (current?.name ?? "sessions");
  if (current?.name !== name) {
    current?.page.close();
    current = { name, page: PAGES[name].open(side, main) };
    for (const link of links.children) link.ariaCurrent = link.hash === `#/${name}`;
    toMessage.hidden = !current.page.focus;
  }
  current.page.show(id, query);
}

function skipWith(link, focus) {
  link.addEventListener("click", (event) => {
    event.preventDefault(); // The address names the page, and must stay.
    focus();
  });
}

skipWith(toContent, () => main.focus());
skipWith(toMessage, () => current.page.focus());
menu.addEventListener("click", () => (menu.ariaExpanded = menu.ariaExpanded !== "true"));
side.addEventListener("click", ({ target }) => target.closest("a") && (menu.ariaExpanded = false));
for (const name of offered) links.append(h("a", { href: `#/${name}` }, PAGES[name].title));
links.hidden = links.children.length < 2;
addEventListener("hashchange", route);
route();
