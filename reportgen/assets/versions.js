// In a deployed site: a notice on any version but the latest, and a switch of version that keeps the reader's place.
(() => {
  if (window.$perfledgerVersions) return;
  window.$perfledgerVersions = true;
  const script = new URL(document.currentScript.src);
  const section = new URL("..", script);
  const top = new URL(script.searchParams.get("top"), section);
  const own = decodeURIComponent(top.pathname.split("/").at(-2));

  fetch(new URL("../versions.json", top))
    .then((reply) => reply.json())
    .then((versions) => {
      const latest = versions.find(({ version, aliases }) => [version, ...aliases].includes("latest"));
      if (!latest || [latest.version, ...latest.aliases].includes(own)) return;
      if (document.querySelector("[data-md-component=outdated] aside")) return; // the site has a notice of its own
      const notice = Object.assign(document.createElement("aside"), { className: "md-banner md-banner--warning" });
      notice.innerHTML = `<div class="md-banner__inner md-grid md-typeset">This is not the latest release.
        <a style="color: inherit; text-decoration: underline"><strong>Go to the latest.</strong></a></div>`;
      notice.querySelector("a").href = new URL("../latest/", top);
      document.body.prepend(notice);
    })
    .catch(() => {});

  // The same page if the other version has it; or else its model's, the overview, or the home page.
  async function switchTo(version) {
    const model = document.querySelector(".pl-crumb a");
    const pages = [location, ...(model ? [model] : []), ...(document.querySelector(".pl-crumb") ? [section] : [])];
    for (const page of pages) {
      const there = new URL(page.pathname.slice(top.pathname.length) + page.hash, version);
      if ((await fetch(there, { method: "HEAD" }).catch(() => ({}))).ok) return location.assign(there);
    }
    location.assign(version);
  }

  addEventListener(
    "click",
    (event) => {
      const link = event.target.closest(".md-version__link, .md-banner--warning a[href$='/latest/']");
      if (!link || event.ctrlKey || event.metaKey) return;
      event.preventDefault(), event.stopPropagation();
      switchTo(link.href);
    },
    true,
  );
})();
