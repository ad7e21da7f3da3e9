/* Shows HTML from Python, and tells Python which of its [data-act] elements was clicked or edited. */
function render({ model, el }, typed) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "va panel tex2jax_ignore mathjax_ignore";
  root.dataset.panel = model.get("name");
  root.style.maxHeight = model.get("max_height");
  let subject, composing;
  const holdTyping = keepTyping(root, model, typed, tell);

  function draw() {
    /* Replacing a box while an input method is composing in it would drop the unfinished character. */
    if (composing) return root.addEventListener("compositionend", () => setTimeout(draw), { once: true });
    const restoreTyping = holdTyping();
    const focused = root.contains(document.activeElement) && document.activeElement.dataset.act;
    const opened = [...root.querySelectorAll("[data-remember][open]")].map((each) => each.dataset.remember);
    root.innerHTML = model.get("html");
    for (const name of opened) root.querySelector(`[data-remember="${name}"]`)?.setAttribute("open", "");
    fit();
    [...root.querySelectorAll("[data-act]")].find((each) => each.dataset.act === focused)?.focus({ preventScroll: true });
    restoreTyping();
    if (subject !== model.get("subject")) {
      subject = model.get("subject");
      root.scrollTop = 0;
      const row = root.querySelector(".chain .chosen, .inside [open] > .inside > .detail :is(.matched, .conflict, .fell-through)");
      if (row && !root.querySelector(".why[open]")) root.scrollTop = row.getBoundingClientRect().bottom - root.getBoundingClientRect().bottom + 40;
    }
  }

  /* Where a table is too wide for its column, the panels stand one above the other until the window changes. */
  function fit() {
    const tooWide = [...root.querySelectorAll(".scroll")].some((each) => each.scrollWidth > each.clientWidth + 1);
    const columns = root.closest(".va-explorer, .va-columns");
    if (tooWide && columns && root.offsetWidth < 0.9 * columns.offsetWidth) columns.classList.add("va-stacked");
  }

  function refit() {
    root.closest(".va-stacked")?.classList.remove("va-stacked");
    requestAnimationFrame(fit);
  }

  function tell(target) {
    if (!target.matches("textarea")) root.classList.add("busy");
    /* The action stays text: JavaScript would round a long integer in it. */
    model.send({ act: target.dataset.act, text: target.matches("textarea") ? target.value : null });
  }

  function press(event) {
    const target = event.target.closest("[data-act]:not(textarea)");
    /* The second click of a double click would land on whatever the first one drew there. */
    if (target && (event.detail < 2 || target.matches(".pager *"))) tell(target);
  }

  root.addEventListener("click", press);
  root.addEventListener("keydown", (event) => event.key === "Enter" && !event.target.matches("button, textarea") && press(event));
  root.addEventListener("compositionstart", () => (composing = true));
  root.addEventListener("compositionend", () => (composing = false));
  /* Else Jupyter takes keys that are pressed here for its own shortcuts. */
  root.dataset.lmSuppressShortcuts = "true";
  model.on("change:html", draw);
  model.on("msg:custom", () => root.classList.remove("busy"));
  root.addEventListener("toggle", fit, true);
  const sizes = new ResizeObserver(() => requestAnimationFrame(fit));
  sizes.observe(root);
  window.addEventListener("resize", refit);
  draw();
  if (model.get("is_editor")) model.send({ typed: Object.fromEntries(typed) });
  return () => {
    sizes.disconnect();
    window.removeEventListener("resize", refit);
  };
}

/* What is typed belongs to the widget and not to one view of it, which Jupyter may build again. */
export default () => {
  const typed = new Map();
  return { render: (context) => render(context, typed) };
};
