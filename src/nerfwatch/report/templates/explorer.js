// Search, filters and paging. It only reads the page and sets text, classes and order.
document.documentElement.classList.add("scripted");

addEventListener("DOMContentLoaded", () => {
  const PAGE = 50;
  const form = document.querySelector(".filters");
  const fields = form.elements;
  const list = document.querySelector(".entries");
  const [status, more, open] = document.querySelector(".paging").children;
  const entries = Array.from(list.children, (node, place) => ({ node, place }));
  const figure = (number) => number.toLocaleString("en");
  let most = PAGE;
  let listed = [];

  function textOf(entry) {
    entry.text ??= Array.from(entry.node.querySelectorAll("code, i, pre, .why"))
      .map((part) => part.textContent)
      .join("\n")
      .toLowerCase();
    return entry.text;
  }

  function fits({ node }, move) {
    return !move || (move === "failing" ? "failing" in node.dataset : node.dataset.move === move);
  }

  function refresh() {
    const words = fields.words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const family = fields.family?.value;
    const found = entries.filter(
      (entry) =>
        (!family || entry.node.dataset.family === family) &&
        words.every((word) => textOf(entry).includes(word)),
    );
    for (const option of fields.move) {
      const number = found.filter((entry) => fits(entry, option.value)).length;
      option.nextElementSibling.textContent = figure(number);
      option.parentNode.hidden = !number && !option.checked && option.value !== "";
    }
    const matched = found.filter((entry) => fits(entry, fields.move.value));
    listed = matched.slice(0, most);
    const [matching, showing] = [new Set(matched), new Set(listed)];
    for (const entry of entries) {
      entry.node.classList.toggle("unmatched", !matching.has(entry));
      entry.node.classList.toggle("listed", showing.has(entry));
    }
    status.value = `Questions that match: ${figure(matched.length)} of ${figure(entries.length)}.`;
    more.textContent = `Show more (${figure(matched.length - listed.length)} left)`;
    more.hidden = listed.length === matched.length;
    open.hidden = !listed.length;
  }

  // Each entry has a change for every pair of a candidate and a metric.
  function choosePair() {
    const metrics = fields.metric?.length ?? 1;
    const pair = Number(fields.candidate?.value ?? 0) * metrics + Number(fields.metric?.value ?? 0);
    for (const entry of entries) {
      const [move, label, scores, drop] = JSON.parse(entry.node.dataset.changes)[pair];
      const summary = entry.node.firstElementChild;
      entry.node.dataset.move = move;
      summary.firstElementChild.textContent = label;
      summary.lastElementChild.textContent = scores;
      entry.rank = pair === 0 ? 0 : move === "worse" ? -2 - drop : move === "better" ? -1 : 0;
    }
    entries.sort((one, other) => one.rank - other.rank || one.place - other.place);
    list.replaceChildren();
    for (const { node } of entries) list.append(node);
  }

  function apply(field) {
    if (field === fields.metric || field === fields.candidate) choosePair();
    most = PAGE;
    refresh();
  }

  form.addEventListener("input", (event) => apply(event.target));
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    most += 4 * PAGE;
    refresh();
  });
  open.addEventListener("click", () => {
    const opening = listed.some(({ node }) => !node.open);
    for (const { node } of listed) node.open = opening;
    open.textContent = opening ? "Close these" : "Open these";
  });
  // The style sheet opens every fold for printing, but older browsers lack the means.
  addEventListener("beforeprint", () => {
    const closed = document.querySelectorAll("details:not([open])");
    const setOpen = (value) => closed.forEach((fold) => (fold.open = value));
    setOpen(true);
    addEventListener("afterprint", () => setOpen(false), { once: true });
  });
  for (const link of document.querySelectorAll('a[href^="#family-"], a[href^="#metric-"]')) {
    link.addEventListener("click", (event) => {
      const [name, value] = link.hash.slice(1).split("-");
      event.preventDefault();
      if (fields[name]) {
        fields.words.value = "";
        fields.move[0].checked = true;
        fields[name].value = value;
        apply(fields[name]);
      }
      document.getElementById("questions").scrollIntoView();
    });
  }
  refresh();
});
