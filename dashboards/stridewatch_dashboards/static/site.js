// Comforts only: every page reads, and every form works, without this script.
(() => {
  const root = document.documentElement;
  const attempt = (action) => {
    try {
      return action();
    } catch {
      return null; // storage can be switched off
    }
  };
  const chosen = attempt(() => localStorage.getItem("theme"));
  if (chosen) root.dataset.theme = chosen;

  function switchTheme() {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    attempt(() => localStorage.setItem("theme", root.dataset.theme));
    dispatchEvent(new Event("themechange"));
  }

  function signInFromFragment() {
    const form = document.getElementById("sign-in");
    const token = /^#token=(.+)$/.exec(location.hash)?.[1];
    if (!token) return;
    history.replaceState(null, "", location.pathname + location.search);
    if (!form) return;
    form.elements.token.value = attempt(() => decodeURIComponent(token)) ?? token;
    form.submit();
  }

  async function copy(button) {
    await navigator.clipboard.writeText(button.parentElement.querySelector("pre").textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }

  // A matrix is one stop for Tab, and the arrow keys move within it.
  function steer(table) {
    const cells = [...table.querySelectorAll("a.cell")];
    cells.slice(1).forEach((cell) => (cell.tabIndex = -1));
    table.addEventListener("keydown", (event) => {
      const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
      const from = event.target.closest("td");
      if (!step || !from || event.altKey || event.metaKey) return;
      event.preventDefault();
      let [row, column] = [from.parentElement.rowIndex, from.cellIndex];
      for (let cell; (cell = table.rows[(row += step[0])]?.cells[(column += step[1])]); ) {
        const link = cell.querySelector("a.cell");
        if (!link) continue;
        [event.target.tabIndex, link.tabIndex] = [-1, 0];
        return link.focus();
      }
    });
  }

  function enable(selector, action) {
    for (const button of document.querySelectorAll(selector)) {
      button.hidden = false;
      button.addEventListener("click", () => action(button));
    }
  }

  addEventListener("hashchange", signInFromFragment);
  addEventListener("DOMContentLoaded", () => {
    signInFromFragment();
    enable("[data-theme-switch]", switchTheme);
    if (navigator.clipboard) enable("[data-copy]", copy);
    document.querySelectorAll("table.matrix").forEach(steer);
    for (const form of document.querySelectorAll("form[data-confirm]")) {
      form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
    }
  });
})();
