"use strict";
const form = document.getElementById("filter");
const results = [...document.querySelectorAll(".result")];
const searchable = new Map();

// Without case or accents, and with a space for any dash.
const folded = (words) => words.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\p{Pd}−]/gu, " ").toLowerCase();

function wordsOf(result) {
  if (!searchable.has(result)) {
    const own = result.querySelectorAll(".subject, .statement, .reason, .remarks dd, .facts dd:not(:has(a))");
    const shared = result.parentElement.querySelectorAll(":scope > h3, :scope > .statement");
    searchable.set(result, folded([...own, ...shared].map((part) => part.textContent).join(" ")));
  }
  return searchable.get(result);
}

function filter() {
  const { verdict, subject, text, count } = form.elements;
  const terms = folded(text.value).split(/\s+/).filter(Boolean);
  for (const result of results) {
    const verdicts = ["", result.dataset.verdict, "clean" in result.dataset ? "" : "attention"];
    const isChosen = verdicts.includes(verdict.value) && ["", result.dataset.subject].includes(subject.value);
    result.hidden = !isChosen || !terms.every((term) => wordsOf(result).includes(term));
  }
  for (const claim of document.querySelectorAll(".claim")) {
    claim.hidden = !claim.querySelector(".result:not([hidden])");
  }
  const shown = results.filter((result) => !result.hidden).length;
  count.value = shown === results.length ? "" : `Filtered: ${shown} of ${results.length} shown`;
}

// A link must reach its result, even one that is closed or filtered out.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  const result = target?.closest(".result");
  if (!result) return;
  if (result.hidden) {
    form.reset();
    filter();
  }
  result.open = true;
  target.scrollIntoView();
}

function setOpen(selector, isOpen) {
  document.querySelectorAll(selector).forEach((details) => (details.open = isOpen));
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.elements.unfold.addEventListener("click", () => setOpen("details:not([hidden], [hidden] *)", true));
  form.elements.fold.addEventListener("click", () => setOpen("details", false));
  // After Back, the browser restores the controls without an input event, and only once the page is shown.
  addEventListener("pageshow", () => setTimeout(filter));
}
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

// A page that is served without TLS has no clipboard. There, one click selects the command.
for (const button of document.querySelectorAll(".replay button")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
}

const sizes = new ResizeObserver((changes) => {
  const boxes = changes.map(({ target }) => [target, target.scrollWidth > target.clientWidth + 1]);
  requestAnimationFrame(() => boxes.forEach(([box, overflows]) => box.classList.toggle("overflows", overflows)));
});
document.querySelectorAll(".scroll").forEach((box) => sizes.observe(box));
