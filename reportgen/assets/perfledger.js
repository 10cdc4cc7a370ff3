// Enhances the generated pages. They are complete without it.
// With instant navigation this file runs again on every page, so it defines itself once and then only enhances.
// Every element id is also a property of `window`. No heading gets an id with a dollar sign.
(() => {
  if (window.$perfledger) return window.$perfledger.enhance();
  const base = new URL(".", document.currentScript.src);
  const loading = {};

  function load(name) {
    return (loading[name] ??= new Promise((resolve, reject) => {
      // In the body, since instant navigation removes what it does not know from the head.
      document.body.append(element("script", { src: new URL(name, base), onload: resolve, onerror: reject }));
    }));
  }

  function element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    if (properties.ariaLabel) made.setAttribute("aria-label", properties.ariaLabel);
    made.append(...children);
    return made;
  }

  const button = (text, onclick, more) => element("button", { type: "button", className: "pl-button", onclick, ...more }, text);

  function copyable(block) {
    const pre = block.querySelector("pre");
    // A browser would break a line after the hyphens of a flag.
    const parts = pre.textContent.split(/(?<!\S)(-\S+)/);
    pre.replaceChildren(...parts.map((part, index) => (index % 2 ? element("span", { className: "pl-flag" }, part) : part)));
    const copy = button("Copy", async () => {
      getSelection().selectAllChildren(pre);
      await navigator.clipboard?.writeText(pre.textContent).then(() => (copy.textContent = "Copied"), () => {});
      setTimeout(() => (copy.textContent = "Copy"), 1500);
    });
    block.append(copy);
  }

  // The filter and the order are kept for the visit, so that Back returns to them.
  function interactive(table) {
    const body = table.tBodies[0];
    const headings = [...table.tHead.rows[0].cells];
    const key = `perfledger ${location.pathname} ${[...document.querySelectorAll(".pl-table")].indexOf(table)}`;
    const view = { words: "", column: -1, sign: 1, ...JSON.parse(sessionStorage.getItem(key)) };
    const none = element("p", { className: "pl-meta", hidden: true, role: "status" }, "No row matches the filter.");

    function show(changes) {
      sessionStorage.setItem(key, JSON.stringify(Object.assign(view, changes)));
      const rows = [...body.rows];
      const words = view.words.toLowerCase().split(/\s+/);
      for (const row of rows) row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
      none.hidden = rows.some((row) => !row.hidden);
      if (!headings[view.column]) return;
      headings.forEach((heading) => heading.removeAttribute("aria-sort"));
      headings[view.column].setAttribute("aria-sort", view.sign > 0 ? "ascending" : "descending");
      const cell = (row) => row.cells[view.column];
      const numeric = rows.some((row) => cell(row).dataset.order);
      const known = (row) => (numeric ? "order" in cell(row).dataset : cell(row).textContent !== "");
      const compare = (a, b) =>
        numeric
          ? cell(a).dataset.order - cell(b).dataset.order
          : cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
      body.append(...rows.filter(known).sort((a, b) => view.sign * compare(a, b)), ...rows.filter((row) => !known(row)));
    }

    headings.forEach((heading, column) => {
      const onclick = () => show({ column, sign: view.column === column ? -view.sign : 1 });
      heading.replaceChildren(element("button", { type: "button", onclick }, ...heading.childNodes));
    });
    table.parentElement.after(none);
    if (body.rows.length < 3) return show({ words: "" });
    const filter = element("input", { type: "search", className: "pl-filter", placeholder: "Filter rows", ariaLabel: "Filter rows" });
    Object.assign(filter, { value: view.words, oninput: () => show({ words: filter.value }) });
    table.parentElement.before(filter);
    show({});
  }

  // A model's pages show one use at a time. The choice is kept for the visit, and the address can name it.
  function selectable(bar) {
    const [key, tabs] = [`perfledger use ${bar.dataset.model}`, [...bar.children]];
    let from = "";
    for (const part of bar.parentElement.children) {
      from = part.dataset.from ?? from;
      if (from) part.dataset.use = from;
    }
    const isListed = (use) => tabs.some((tab) => tab.value === use);
    const parts = [...bar.parentElement.querySelectorAll("[data-use]")].filter((part) => isListed(part.dataset.use));
    const none = element("p", { className: "pl-meta", role: "status" }, "This page has nothing on this use.");
    function select() {
      if (!bar.isConnected) return removeEventListener("hashchange", select);
      const named = document.getElementById(location.hash.slice(1))?.closest("[data-use]")?.dataset.use;
      const chosen = [location.hash.slice(1), named, sessionStorage.getItem(key), tabs[0].value].find(isListed);
      sessionStorage.setItem(key, chosen);
      tabs.forEach((tab) => tab.setAttribute("aria-pressed", tab.value === chosen));
      parts.forEach((part) => part.classList.toggle("pl-elsewhere", part.dataset.use !== chosen));
      none.hidden = parts.some((part) => part.dataset.use === chosen);
      bar.scrollLeft = bar.querySelector("[aria-pressed=true]").offsetLeft - bar.offsetLeft - 30;
    }
    for (const tab of tabs) tab.onclick = () => (history.replaceState(history.state, "", `#${tab.value}`), select());
    bar.after(none);
    addEventListener("hashchange", select);
    select();
  }

  // Plotly is 4.7 MB, so it is fetched only once a chart is about to be seen.
  const whenNear = (action) => (target) => {
    const observer = new IntersectionObserver(
      (entries) => entries.some((entry) => entry.isIntersecting) && (observer.disconnect(), action(target)),
      { rootMargin: "300px" },
    );
    observer.observe(target);
  };
  const chart = (target) => Promise.all([load("plotly.min.js"), load("charts.js")]).then(() => window.$perfledger.draw(target));
  const viewer = (target) => load("viewer.js").then(() => window.$perfledger.view(target));
  const player = (target) => load("player.js").then(() => window.$perfledger.listen(target));

  const enhancers = {
    ".pl-command": copyable,
    ".pl-tabs": selectable,
    ".pl-table[data-interactive]": interactive,
    ".pl-chart": whenNear(chart),
    ".pl-viewer": whenNear(viewer),
    ".pl-player": whenNear(player),
  };
  const done = new WeakSet();
  let isReturning = performance.getEntriesByType("navigation")[0]?.type !== "navigate"; // to where the reader was
  let place = null; // the theme can lose it while the earlier page loads
  // A link to an anchor fires this too, but with no state.
  addEventListener("popstate", ({ state }) => ([isReturning, place] = [state !== null, state]));
  addEventListener("click", () => ([isReturning, place] = [false, null]), true);

  function enhance() {
    if (document.readyState === "loading") return document.addEventListener("DOMContentLoaded", enhance);
    for (const [selector, action] of Object.entries(enhancers)) {
      for (const target of document.querySelectorAll(selector)) if (!done.has(target)) done.add(target), action(target);
    }
    // What was added may have pushed the address's anchor away, or the theme may not have scrolled to it yet.
    const anchor = document.getElementById(location.hash.slice(1));
    if (place?.y) history.replaceState(place, ""), scrollTo(0, place.y);
    place = null;
    if (!anchor || isReturning || done.has(anchor)) return;
    done.add(anchor);
    history.replaceState(null, ""); // after a scroll and a quick click, the theme notes the last page's place here
    anchor.scrollIntoView();
  }

  addEventListener("beforeprint", () => {
    for (const target of document.querySelectorAll(".pl-chart:empty")) {
      if (window.Plotly && window.$perfledger.draw) window.$perfledger.draw(target);
      else (target.hidden = true), (target.parentElement.querySelector("details").open = true);
    }
  });
  addEventListener("afterprint", () => document.querySelectorAll(".pl-chart").forEach((target) => (target.hidden = false)));
  // A copy outside the article outlives instant navigation, so later pages are never laid out without it.
  document.body.append(element("link", { rel: "stylesheet", href: new URL("perfledger.css", base) }));
  // Plotly fills this one if it exists, and otherwise makes its own in the head, where it would be removed.
  if (!document.getElementById("plotly.js-style-global")) document.body.append(element("style", { id: "plotly.js-style-global" }));
  document.querySelector(".md-search[role=dialog]")?.setAttribute("aria-label", "Search"); // the theme leaves it unnamed
  document.documentElement.classList.add("pl-script");
  window.$perfledger = { enhance, element, button };
  enhance();
})();
