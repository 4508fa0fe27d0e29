// Light or dark. A classic script, not a module, so that it runs before the first paint.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const preferred = () => (system.matches ? "dark" : "light");

  const apply = () => {
    root.dataset.theme = localStorage.getItem("theme") ?? preferred();
    document.getElementById("theme")?.setAttribute("aria-pressed", root.dataset.theme === "dark");
  };

  // Choosing what the system has anyway goes back to following the system.
  const toggle = () => {
    const next = root.dataset.theme === "dark" ? "light" : "dark";
    if (next === preferred()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", next);
    apply();
  };

  apply();
  system.addEventListener("change", apply);
  addEventListener("DOMContentLoaded", () => {
    document.getElementById("theme").addEventListener("click", toggle);
    apply();
  });
}
