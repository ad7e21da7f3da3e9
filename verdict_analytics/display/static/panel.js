/* Shows HTML from Python, and tells Python which of its [data-act] elements was clicked or edited. */
function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "va panel tex2jax_ignore mathjax_ignore";
  root.dataset.panel = model.get("name");
  root.style.maxHeight = model.get("max_height");
  let subject;

  function draw() {
    const focused = root.contains(document.activeElement) && document.activeElement.dataset.act;
    root.innerHTML = model.get("html");
    [...root.querySelectorAll("[data-act]")].find((each) => each.dataset.act === focused)?.focus({ preventScroll: true });
    if (subject !== model.get("subject")) {
      subject = model.get("subject");
      root.scrollTop = 0;
      const row = root.querySelector(".inside [open] > .inside > .detail :is(.matched, .conflict, .fell-through)");
      if (row) root.scrollTop = row.getBoundingClientRect().bottom - root.getBoundingClientRect().bottom + 40;
    }
  }

  function tell(target) {
    root.classList.add("busy");
    /* The action stays text: JavaScript would round a long integer in it. */
    model.send({ act: target.dataset.act, text: target.matches("textarea") ? target.value : null });
  }

  function press(event) {
    const target = event.target.closest("[data-act]:not(textarea)");
    if (target) tell(target);
  }

  root.addEventListener("click", press);
  root.addEventListener("change", (event) => event.target.dataset.act && tell(event.target));
  root.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target.matches("button")) return;
    if (!event.target.matches("textarea")) return press(event);
    if (event.shiftKey) return;
    event.preventDefault();
    event.target.blur();
  });
  root.addEventListener("input", (event) => (event.target.previousSibling.textContent = `${event.target.value} `));
  /* Else Jupyter takes keys that are pressed here for its own shortcuts. */
  root.dataset.lmSuppressShortcuts = "true";
  model.on("change:html", draw);
  model.on("msg:custom", () => root.classList.remove("busy"));
  draw();
}

export default { render };
