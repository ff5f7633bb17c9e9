// Fits text to the screen. A poem that does not fit at the minimum size gets pages.
"use strict";

const MIN_POEM_VH = 2.8; // 20 px at 720p
const MAX_POEM_VH = 5.6;
const poemLayouts = new WeakMap();

// Sets and returns the largest font size, in vh, at which fits() holds; else 0.
function fitFontSize(element, low, high, fits) {
  const trySize = (size) => ((element.style.fontSize = `${size}vh`), fits());
  if (!trySize(low)) return 0;
  for (let iteration = 0; iteration < 7; iteration++) {
    const middle = (low + high) / 2;
    if (trySize(middle)) low = middle;
    else high = middle;
  }
  trySize(low);
  return low;
}

const isContained = (box) => box.scrollHeight <= box.clientHeight + 1 && box.scrollWidth <= box.clientWidth + 1;

// Returns the number of pages.
function layOutPoem(frame) {
  const poem = frame.querySelector(".poem"), lines = [...poem.children];
  const isUnwrapped = (line) => line.offsetHeight < 1.9 * parseFloat(getComputedStyle(line).fontSize);
  function tryLayout({ columnCount, mayWrap }) {
    poem.style.cssText = columnCount > 1 ? `column-count: ${columnCount}; width: 100%` : "width: fit-content";
    const fits = () => poem.offsetHeight <= frame.clientHeight && (mayWrap || lines.every(isUnwrapped));
    return fitFontSize(poem, MIN_POEM_VH, MAX_POEM_VH, fits);
  }
  // Verse reads best in one column of unwrapped lines, so the others must be larger.
  const layouts = [
    { columnCount: 1, mayWrap: false, weight: 1 },
    { columnCount: 2, mayWrap: false, weight: 0.7 },
    { columnCount: 1, mayWrap: true, weight: 0.5 },
    ...(frame.clientWidth > 0.45 * innerWidth ? [{ columnCount: 2, mayWrap: true, weight: 0.45 }] : []),
  ];
  const scores = layouts.map((layout) => tryLayout(layout) * layout.weight);
  if (tryLayout(layouts[scores.indexOf(Math.max(...scores))])) return 1;
  // The text overflows into further columns, each of the frame's width: the pages.
  poem.style.cssText = `font-size: ${MIN_POEM_VH}vh; width: 100%; height: ${frame.clientHeight}px;
    column-width: 100vw; column-gap: 0; column-rule: none; column-fill: auto`;
  return Math.round(poem.scrollWidth / poem.clientWidth);
}

function showPages() {
  for (const sheet of document.querySelectorAll("[data-reading-seconds]")) {
    const { pageCount, shownAt, manualPage } = poemLayouts.get(sheet), poem = sheet.querySelector(".poem");
    const progress = (performance.now() - shownAt) / 1000 / sheet.dataset.readingSeconds;
    const page = (poemLayouts.get(sheet).page = (manualPage ?? Math.floor(progress * pageCount)) % pageCount);
    poem.scrollLeft = page * poem.getBoundingClientRect().width;
    sheet.style.setProperty("--page-label", pageCount > 1 ? `"Page ${page + 1} of ${pageCount}"` : '""');
  }
}

function layOutPage() {
  for (const box of document.querySelectorAll("[data-max-size]"))
    fitFontSize(box, 0.3, +box.dataset.maxSize, () => isContained(box));
  for (const sheet of document.querySelectorAll("[data-reading-seconds]")) {
    const pageCount = layOutPoem(sheet.querySelector(".frame"));
    poemLayouts.set(sheet, { shownAt: performance.now(), ...poemLayouts.get(sheet), pageCount });
  }
  showPages();
}

// The arrow keys turn pages, and stop the timer for these poems.
addEventListener("keydown", ({ key }) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[key];
  for (const sheet of direction ? document.querySelectorAll("[data-reading-seconds]") : []) {
    const layout = poemLayouts.get(sheet);
    layout.manualPage = (layout.page + direction + layout.pageCount) % layout.pageCount;
  }
  showPages();
});

hooks.afterRender = layOutPage;
addEventListener("resize", layOutPage);
setInterval(showPages, 250);
layOutPage();
