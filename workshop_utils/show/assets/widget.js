// Code shared by the widgets. Text enters the page as text nodes, never as markup.

// selector is "tag.class.class"; the tag defaults to div.
function createElement(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
  element.append(...children);
  return element;
}

const formatToken = (token) =>
  token.replaceAll(" ", "␣").replaceAll("\n", "↵").replaceAll("\t", "⇥") || "…";
const formatInteger = (number) => number.toLocaleString("en");
const createTokenLabel = (token) => createElement("span.token", {}, formatToken(token));
const createHint = (text) => createElement("span.hint", {}, text);

function formatPercent(probability) {
  if (probability < 0.0005) return "<0.1%";
  return (100 * probability).toFixed(probability < 0.0995 ? 1 : 0) + "%";
}

function createBar(labelNodes, fraction, valueText, classSelector = "") {
  const fill = createElement(".fill", { style: `width:${100 * fraction}%` });
  return createElement(`.bar${classSelector}`, {},
    createElement(".label", {}, ...labelNodes),
    createElement(".track", {}, fill),
    createElement(".value", {}, valueText));
}

// A text with one piece selected, by pointer, touch or arrow keys.
// A click pins the selection, so that the pointer can leave without changing it.
function createSelectableText(pieces, label, onSelect) {
  const spans = pieces.map((piece) => createElement("span.piece", {},
    ...(piece || "·").split(/(\n)/).flatMap((part) =>
      part === "\n" ? [createElement("span.newline", {}, "↵"), "\n"] : [part])));
  const element = createElement(".text", { tabindex: 0, role: "slider",
    "aria-label": label, "aria-valuemin": 1, "aria-valuemax": pieces.length }, ...spans);
  let selected = 0;
  const isPinned = () => element.classList.contains("pinned");

  function selectPiece(index) {
    spans[selected].classList.remove("selected");
    selected = Math.max(0, Math.min(index, spans.length - 1));
    spans[selected].classList.add("selected");
    element.setAttribute("aria-valuenow", selected + 1);
    element.setAttribute("aria-valuetext", formatToken(pieces[selected]));
    onSelect(selected);
  }

  function findOnAdjacentLine(direction) {
    const getRect = (i) => spans[i].getClientRects()[0], origin = getRect(selected);
    const getDistance = (i) => Math.abs(getRect(i).left - origin.left);
    let nearest = selected;
    for (let i = selected; spans[i]; i += direction) {
      const { top } = getRect(i);
      if (Math.abs(top - origin.top) < origin.height / 2) continue;
      if (nearest !== selected && Math.abs(top - getRect(nearest).top) > 5) break;
      if (nearest === selected || getDistance(i) < getDistance(nearest)) nearest = i;
    }
    return nearest;
  }

  const getTargetIndex = (event) => spans.indexOf(event.target.closest(".piece"));
  element.onpointermove = (event) => {
    const index = getTargetIndex(event);
    if (index >= 0 && index !== selected && !isPinned()) selectPiece(index);
  };
  element.onclick = (event) => {
    const index = getTargetIndex(event);
    element.classList.toggle("pinned", index >= 0 && !(isPinned() && index === selected));
    if (index >= 0) selectPiece(index);
  };
  element.onkeydown = (event) => {
    const getNextIndex = {
      ArrowLeft: () => selected - 1, ArrowRight: () => selected + 1,
      ArrowUp: () => findOnAdjacentLine(-1), ArrowDown: () => findOnAdjacentLine(1),
      Home: () => 0, End: () => spans.length,
    }[event.key];
    if (!getNextIndex) return;
    event.preventDefault();
    selectPiece(getNextIndex());
    spans[selected].scrollIntoView({ block: "nearest" });
  };
  return { element, spans, selectPiece };
}

const WIDGET_KEYS = /^(Arrow.*|Home|End|PageUp|PageDown|Enter| )$/;

// The shadow root hides the static image, and isolates the widget's styles.
async function mountWidget(hostClass, css, encodedPayload, buildChildren) {
  const bytes = Uint8Array.from(atob(encodedPayload), (byte) => byte.charCodeAt(0));
  const stream = new Blob([bytes]).stream();
  const inflated = stream.pipeThrough(new DecompressionStream("deflate"));
  const hosts = [...document.getElementsByClassName(hostClass)];
  const payload = await new Response(inflated).json();
  for (const host of hosts.filter((host) => !host.shadowRoot)) {
    const view = createElement(".widget", {}, ...buildChildren(payload));
    // The widget handles navigation keys. Shift+Enter still reaches the notebook.
    view.addEventListener("keydown", (event) => {
      const hasModifier = event.shiftKey || event.ctrlKey || event.metaKey || event.altKey;
      if (!hasModifier && WIDGET_KEYS.test(event.key)) event.stopPropagation();
    });
    host.attachShadow({ mode: "open" }).append(createElement("style", {}, css), view);
    host.style.flex = host.style.width = "100%";
  }
}
