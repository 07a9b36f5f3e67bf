// Draws each .plot when it comes into view, or is printed. packing.py wrote the data.
(() => {
  const packed = JSON.parse(document.getElementById("plot-data").textContent);
  const types = { date: Float64Array, byte: Int8Array, float: Float32Array };
  const isTouched = matchMedia("(pointer: coarse)").matches;
  const config = {
    displaylogo: false,
    displayModeBar: isTouched || "hover",
    modeBarButtons: [["zoom2d", "pan2d", "zoomOut2d", "resetScale2d", "toImage"]],
  };

  function unpack({ kind, shape, base64 }) {
    const values = new types[kind](Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
    // Plotly would read a number as local time, and text as it stands.
    if (kind === "date") return Array.from(values, (ms) => new Date(ms).toISOString().slice(0, -1));
    if (shape.length === 1) return values;
    const [rows, columns] = shape;
    return Array.from({ length: rows }, (_, n) => values.subarray(n * columns, (n + 1) * columns));
  }

  const arrays = [];
  function resolved(trace) {
    const entries = Object.entries(trace).map(([key, value]) => {
      const place = value?.array;
      return [key, place === undefined ? value : (arrays[place] ??= unpack(packed.arrays[place]))];
    });
    return Object.fromEntries(entries);
  }

  function draw(element, size) {
    if (element.data) {
      const { width, height } = element.layout;
      if (width === size.width && height === size.height) return;
      // A mere relayout leaves a legend that has lost rows over the curves.
      Plotly.newPlot(element, element.data, { ...element.layout, ...size }, config);
      return;
    }
    const { data, layout } = packed.figures[element.dataset.figure];
    // A finger scrolls the page, until zoom or pan is chosen on the plot.
    const dragmode = isTouched ? false : "zoom";
    Plotly.newPlot(element, data.map(resolved), { ...layout, ...size, dragmode }, config);
  }

  const plots = [...document.querySelectorAll(".plot")];
  const inView = new Set();
  let isPrinting = false;
  function fit(element) {
    if (isPrinting || !inView.has(element) || !element.clientWidth) return;
    draw(element, { width: element.clientWidth, height: element.clientHeight });
  }
  const onView = (entries) => {
    for (const { target, isIntersecting } of entries) {
      inView[isIntersecting ? "add" : "delete"](target);
      fit(target);
    }
  };
  const views = new IntersectionObserver(onView, { rootMargin: "400px" });
  const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => fit(target)));
  for (const element of plots) {
    views.observe(element);
    sizes.observe(element);
  }

  // The size is that of .plot on paper, in report.css.
  addEventListener("beforeprint", () => {
    isPrinting = true;
    for (const element of plots) {
      if (!element.closest("details:not([open])")) draw(element, { width: 680, height: 215 });
    }
  });
  addEventListener("afterprint", () => {
    isPrinting = false;
    plots.forEach(fit);
  });

  function openTarget() {
    const target = document.getElementById(location.hash.slice(1));
    if (target?.tagName === "DETAILS") target.open = true;
  }
  addEventListener("hashchange", openTarget);
  openTarget();
})();
