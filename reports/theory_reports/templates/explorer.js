
// A large study: show one measure at the selected levels, as a table and a chart that can be downloaded.
function initializeExplorer(explorer) {
  const { series, css } = JSON.parse(explorer.dataset.config);
  const controls = explorer.querySelector("form");
  const figure = explorer.querySelector("figure");
  const panes = [...explorer.querySelectorAll("[data-measure]")];
  const factors = [...controls.querySelectorAll("[data-factor]")];
  const getPane = () => panes[controls.elements.measure.value];
  const getRows = () => [...getPane().querySelectorAll("tbody tr:not([hidden])")];
  const getCells = (row) => [...row.querySelectorAll("td")].map((cell) => cell.dataset);
  const getLevels = (row) => row.dataset.levels.split(" ");

  function appendElement(parent, tag, attributes, text = "") {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    element.textContent = text;
    return parent.appendChild(element);
  }

  function computeTicks(low, high) {
    const power = 10 ** Math.floor(Math.log10((high - low) / 4));
    const step = [1, 2, 5, 10].map((multiple) => multiple * power).find((size) => (high - low) / size <= 5);
    const first = Math.ceil(low / step);
    const count = Math.floor(high / step) - first + 1;
    return Array.from({ length: count }, (_, index) => Number(((first + index) * step).toPrecision(12)));
  }

  // The units are half pixels, as in the other charts.
  function drawChart() {
    const rows = getRows();
    const label = getPane().querySelector("caption").textContent;
    const ideals = "ideal" in getPane().dataset ? [Number(getPane().dataset.ideal)] : [];
    const getInterval = ({ value, mcse = 0 }) => [Number(value) - 1.96 * mcse, Number(value) + 1.96 * mcse];
    const ends = [...ideals, ...rows.flatMap(getCells).filter((cell) => cell.value).flatMap(getInterval)];
    const minimum = Math.min(...ends);
    const maximum = Math.max(...ends);
    const padding = 0.05 * (maximum - minimum || Math.abs(maximum) || 1);
    const low = minimum - padding;
    const high = maximum + padding;
    const labels = rows.map((row) => row.cells[0].textContent);
    const heading = getPane().querySelector("th").textContent;
    const left = 30 + 12 * Math.max(...[heading, ...labels].map((text) => text.length));
    const right = left + 560;
    const top = 90 + 32 * Math.ceil(series.length / 2);
    const rowHeight = 20 + 8 * series.length;
    const bottom = top + rowHeight * rows.length;
    const toX = (value) => (left + ((value - low) / (high - low)) * (right - left)).toFixed(1);

    figure.replaceChildren();
    const viewBox = `0 0 ${right + 40} ${bottom + 10}`;
    const svg = appendElement(figure, "svg", { class: "plot", role: "img", "aria-label": label, viewBox });
    const middle = (right + 40) / 2;
    appendElement(svg, "text", { class: "title", x: middle, y: 26, "text-anchor": "middle" }, `${label}, with 95% Monte Carlo intervals`);
    series.forEach(({ name, style, path }, index) => {
      const x = 30 + (index % 2) * middle;
      const y = 56 + 32 * Math.floor(index / 2);
      appendElement(svg, "path", { class: style, d: `M${x} ${y}${path}` });
      appendElement(svg, "text", { x: x + 18, y: y + 8 }, name);
    });
    appendElement(svg, "text", { x: left - 24, y: top - 12, "text-anchor": "end" }, heading);
    for (const tick of rows.length ? computeTicks(low, high) : []) {
      appendElement(svg, "path", { class: "grid", d: `M${toX(tick)} ${top}V${bottom}` });
      appendElement(svg, "text", { class: "ticks", x: toX(tick), y: top - 12, "text-anchor": "middle" }, tick);
    }
    ideals.forEach((ideal) => appendElement(svg, "path", { class: "rule ink", d: `M${toX(ideal)} ${top}V${bottom}` }));
    rows.forEach((row, rowIndex) => {
      const rowTop = top + rowHeight * rowIndex;
      appendElement(svg, "path", { class: "grid", d: `M0 ${rowTop}H${right}` });
      appendElement(svg, "text", { class: "ticks", x: left - 24, y: rowTop + rowHeight / 2 + 7, "text-anchor": "end" }, labels[rowIndex]);
      getCells(row).forEach((cell, index) => {
        if (!cell.value) return;
        const { style, path } = series[index];
        const y = rowTop + 14 + 8 * index;
        const [start, end] = getInterval(cell).map(toX);
        appendElement(svg, "path", { class: style.replace(/^\w+/, "segment"), d: `M${start} ${y}H${end}` });
        appendElement(svg, "path", { class: style, d: `M${toX(cell.value)} ${y}${path}` });
      });
    });
  }

  function updateView() {
    panes.forEach((pane) => (pane.hidden = pane !== getPane()));
    const rows = [...getPane().querySelectorAll("tbody tr")];
    for (const row of rows) {
      const isSelected = factors.every((factor, index) => ["", getLevels(row)[index]].includes(factor.value));
      row.hidden = !isSelected || !row.querySelector("[data-value]");
    }
    controls.elements.count.value = `${getRows().length} of ${rows.length} rows`;
    drawChart();
  }

  // A spreadsheet evaluates a field that starts like a formula, unless it is a number.
  function quoteField(text = "") {
    const prefix = /^\s*[=+\-@]/.test(text) && Number.isNaN(Number(text)) ? "'" : "";
    return `"${prefix}${text.replaceAll('"', '""')}"`;
  }

  function buildCsv() {
    const header = [...factors.map((factor) => factor.dataset.factor), ...series.flatMap(({ name }) => [name, `${name} MCSE`])];
    const records = getRows().map((row) => [
      ...factors.map((factor, index) => factor.querySelector(`[value="${getLevels(row)[index] || -1}"]`)?.textContent),
      ...getCells(row).flatMap(({ value, mcse }) => [value, mcse]),
    ]);
    return [header, ...records].map((record) => `${record.map((field) => quoteField(field)).join(",")}\r\n`).join("");
  }

  function buildSvg() {
    const svg = figure.firstElementChild.cloneNode(true);
    svg.prepend(appendElement(svg, "style", {}, css), appendElement(svg, "rect", { width: "100%", height: "100%", fill: "#fff" }));
    return new XMLSerializer().serializeToString(svg);
  }

  function downloadFile(content, extension, type) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([content], { type }));
    link.download = `${getPane().dataset.measure}.${extension}`;
    link.click();
  }

  controls.hidden = false;
  figure.hidden = false;
  controls.addEventListener("input", updateView);
  controls.elements.csv.addEventListener("click", () => downloadFile(buildCsv(), "csv", "text/csv"));
  controls.elements.svg.addEventListener("click", () => downloadFile(buildSvg(), "svg", "image/svg+xml"));
  addEventListener("pageshow", () => setTimeout(updateView));
  updateView();
}

document.querySelectorAll("#explorer").forEach(initializeExplorer);
