// Draws each figure that the page holds as JSON, in the colours of the current theme.
(() => {
  const CONFIG = { displayModeBar: false, responsive: true, typesetMath: false };

  function resolve(variable) {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = variable;
    const colour = getComputedStyle(probe).color;
    probe.remove();
    return colour;
  }

  function listen(plot) {
    const target = (event) => event.points[0]?.customdata;
    plot.on("plotly_click", (event) => target(event) && location.assign(target(event)));
    plot.on("plotly_hover", (event) => plot.classList.toggle("pointing", Boolean(target(event))));
    plot.on("plotly_unhover", () => plot.classList.remove("pointing"));
  }

  async function drawAll() {
    const colours = {};
    const themed = (key, value) =>
      key.endsWith("color") && typeof value === "string" && value.startsWith("var(")
        ? (colours[value] ??= resolve(value))
        : value;
    for (const chart of document.querySelectorAll(".chart")) {
      const plot = chart.querySelector(".plot");
      const { data, layout } = JSON.parse(chart.querySelector("script").textContent, themed);
      await Plotly.newPlot(plot, data, layout, CONFIG);
      listen(plot);
      chart.dataset.drawn = "";
      await new Promise((next) => setTimeout(next)); // lets the reader scroll between charts
    }
  }

  drawAll();
  addEventListener("themechange", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
})();
