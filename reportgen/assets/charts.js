// Draws a figure in the colours of the current theme.
(() => {
  function draw(target) {
    if (!target.isConnected) return;
    const { data, layout } = JSON.parse(target.dataset.figure);
    const style = getComputedStyle(target);
    const line = style.getPropertyValue("--pl-line").trim();
    const font = { family: style.fontFamily, size: 12, color: style.getPropertyValue("--pl-soft").trim() };
    const axis = (own) => ({ gridcolor: line, zerolinecolor: line, automargin: true, ticklabelstandoff: 6, ...own });
    const first = !target.hasChildNodes();
    Plotly.react(
      target,
      data,
      {
        ...layout,
        font,
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        margin: { l: 10, r: 24, t: 18, b: 10 },
        xaxis: axis(layout.xaxis),
        yaxis: axis(layout.yaxis),
        legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", ...layout.legend },
        dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      },
      // The toolbar is off: among its buttons is one that uploads the chart to Plotly's cloud.
      { displayModeBar: false, showSendToCloud: false, responsive: true },
    );
    const viewer = target.closest(".pl-outputs")?.querySelector(".pl-viewer");
    if (first && viewer) {
      target.on("plotly_click", ({ points }) => {
        viewer.dataset.wanted = points[0].x;
        viewer.dispatchEvent(new Event("pl-seek"));
      });
    }
  }

  new MutationObserver(() => document.querySelectorAll(".pl-chart:not(:empty)").forEach(draw)).observe(document.body, {
    attributeFilter: ["data-md-color-scheme"],
  });
  window.$perfledger.draw = draw;
})();
