/* Keeps what is typed in a panel's cells, through every redraw, until it is applied with Enter or dropped with Escape.
   `typed` has the text of each such cell by its action. Python is told of it, so that Save can leave nothing out. */
function keepTyping(root, model, typed, send) {
  const cells = () => [...root.querySelectorAll("textarea")];
  let replaying = 0;

  function show(cell, text) {
    if (cell.value !== text) cell.value = text;
    cell.previousSibling.textContent = `${text} `;
    cell.classList.toggle("typed", text.trim() !== cell.defaultValue.trim());
  }

  const report = () => model.send({ typed: Object.fromEntries(typed) });

  /* While an edit is on its way, a cell may be about to change, so text that equals its present one must be kept. */
  function forgetWhatIsApplied() {
    const applied = cells().filter((cell) => typed.get(cell.dataset.act)?.trim() === cell.defaultValue.trim());
    if (replaying || !applied.length) return;
    for (const cell of applied) typed.delete(cell.dataset.act);
    report();
  }

  root.addEventListener("input", ({ target }) => {
    typed.set(target.dataset.act, target.value);
    show(target, target.value);
    report();
    forgetWhatIsApplied();
  });
  root.addEventListener("keydown", (event) => {
    const cell = event.target;
    if (!cell.matches("textarea") || event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      replaying += 1;
      send(cell);
    } else if (event.key === "Escape") {
      event.stopPropagation();
      typed.delete(cell.dataset.act);
      show(cell, cell.defaultValue);
      report();
    }
  });
  model.on("msg:custom", (answer) => {
    if (answer.text === null) return;
    replaying = Math.max(0, replaying - 1);
    /* The cell may be out of sight by now, as when another decision was chosen meanwhile. */
    if (answer.applied && typed.get(answer.act) === answer.text) {
      typed.delete(answer.act);
      for (const cell of cells()) if (cell.dataset.act === answer.act && cell.value.trim() !== cell.defaultValue.trim()) show(cell, cell.defaultValue);
      report();
    }
    forgetWhatIsApplied();
  });

  /* Call this before a redraw, and what it returns after the redraw. */
  return () => {
    const cell = root.contains(document.activeElement) && document.activeElement.matches("textarea") && document.activeElement;
    const caret = cell && [cell.selectionStart, cell.selectionEnd, cell.selectionDirection];
    return () => {
      for (const each of cells()) {
        if (typed.has(each.dataset.act)) show(each, typed.get(each.dataset.act));
        if (cell && each.dataset.act === cell.dataset.act) each.setSelectionRange(...caret);
      }
    };
  };
}
