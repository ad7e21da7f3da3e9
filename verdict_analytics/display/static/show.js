/* Draws a view's styled HTML in this output, and hides the plain copy in the outputs that follow. */
function show(output, { html, key, plainOutputs, hasImages }) {
  const host = output?.jquery ? output[0] : output;
  /* Only Jupyter's layout lets an image be hidden. Elsewhere a chart would show twice, so its plain copy stands. */
  if (!host || (hasImages && !host.classList.contains("jp-RenderedJavaScript"))) return;
  const own = `.jp-OutputArea-child:has(.${key})`;
  const hidden = [`.${key}-plain`];
  for (let count = 1; count <= plainOutputs; count++) hidden.push(own + " + *".repeat(count));
  const view = host.appendChild(document.createElement("div"));
  view.className = key;
  view.innerHTML = `<style>${hidden.join(", ")} { display: none !important; }</style>${html}`;
}
