// Sphinx's search fetches each result's page for its excerpt, which browsers forbid under file://.
// conf.py therefore writes the pages into page_bodies.js, and the search page reads them from there.
window.fetch = async (address) => new Response(`<div role="main">${PAGE_BODIES[address.replace(/^\.\/|\.html$/g, "")]}</div>`);

// Sphinx gives every page that holds the words the same score. This ranks by how often the page has the whole phrase.
var Scorer = {
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
  score([page, title, , , score]) {
    const phrase = new URLSearchParams(location.search).get("q").trim().toLowerCase();
    const mentions = PAGE_BODIES[page].toLowerCase().split(phrase).length - 1;
    const heading = title.split(" > ").pop().toLowerCase();
    return heading.includes(phrase) ? 100 + score : Math.min(score, 7) + 5 * Math.log2(1 + mentions);
  },
};
