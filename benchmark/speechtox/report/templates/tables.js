// The first click on a heading puts the best first. Rows without a figure stay at the bottom either way.
for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    heading.closest(".scroll").parentNode.querySelector(":scope > .all-rows")?.click();
    const text = row => row.cells[heading.cellIndex].textContent;
    const number = row => parseFloat(text(row).replaceAll(",", ""));
    const startsLow = "lowerIsBetter" in heading.dataset || heading.cellIndex === 0;
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : !startsLow;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const order = (a, b) => isNaN(number(a)) - isNaN(number(b)) ||
      (descending ? -1 : 1) * (number(a) - number(b) || text(a).localeCompare(text(b)));
    body.append(...[...body.rows].sort(order));
  });
}

for (const button of document.querySelectorAll(".all-rows")) {
  button.addEventListener("click", () => {
    button.previousElementSibling.firstElementChild.classList.remove("shortened");
    button.remove();
  });
}

// Paper cannot be clicked open.
let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll("details:not([open])")];
  for (const details of closed) details.open = true;
});
addEventListener("afterprint", () => closed.forEach(details => details.open = false));
