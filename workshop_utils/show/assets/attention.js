// The attention viewer. Each head's weights are a lower triangle in row-major order.

const getRow = (head, i) => head.slice((i * (i + 1)) / 2, ((i + 1) * (i + 2)) / 2);

function createThumbnail(head, size) {
  const canvas = createElement("canvas", { width: size, height: size });
  const image = new ImageData(size, size);
  for (let i = 0; i < size; i++) {
    getRow(head, i).forEach((weight, j) => image.data.set(
      [40, 155, 255, 20 + 330 * Math.sqrt(weight)], 4 * (i * size + j)));
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function buildWidget({ unit, pieces, tokenCount, layers, levels, initialHead }) {
  const weights = layers.map(({ heads }) =>
    heads.map((head) => head.map((level) => level / levels)));
  const heading = createElement("h4"), bars = createElement(".bars.five-rows");
  const grid = createElement(".heads", { role: "radiogroup",
    "aria-label": "Layer and head", style: `--heads:${weights[0].length}` });
  let [layer, head] = initialHead, position = 0;

  const text = createSelectableText(pieces, `The query ${unit}`, (index) => {
    position = index;
    render();
  });

  function render() {
    const row = getRow(weights[layer][head], position);
    const topPositions = [...row.keys()].sort((a, b) => row[b] - row[a]).slice(0, 5)
      .filter((i) => row[i] >= 0.01);
    text.spans.forEach((span, i) => {
      const opacity = 0.85 * Math.sqrt(row[i] ?? 0);
      span.classList.toggle("listed", topPositions.includes(i));
      span.classList.toggle("future", i > position);
      span.style.backgroundColor = `rgba(40, 155, 255, ${opacity})`;
    });
    heading.replaceChildren(`In layer ${layers[layer].number}, head ${head + 1}, `,
      createTokenLabel(pieces[position]), " attends to");
    bars.replaceChildren(...topPositions.map((i) => {
      const offset = createHint(i < position ? `${position - i} back` : "itself");
      // Rounded down, since rounding every half up can give a sum above 100.
      const percent = Math.floor(100.001 * row[i]) + "%";
      return createBar([createTokenLabel(pieces[i]), offset], row[i], percent);
    }));
    if (!topPositions.length) bars.append("No weight reaches 1%.");
    grid.style.setProperty("--row", `${(100 * (position + 0.5)) / pieces.length}%`);
  }

  function selectHead(newLayer, newHead) {
    [layer, head] = [newLayer, newHead];
    buttons.forEach((row, l) => row.forEach((button, h) => {
      button.setAttribute("aria-checked", l === layer && h === head);
      button.tabIndex = l === layer && h === head ? 0 : -1;
    }));
    render();
  }

  grid.append(createElement("span"), ...weights[0].map((_, h) =>
    createHint(weights[0].length > 4 ? h + 1 : `head ${h + 1}`)));
  const buttons = weights.map((heads, l) => {
    const name = `layer ${layers[l].number}`;
    const row = heads.map((values, h) => {
      const button = createElement("button",
        { role: "radio", "aria-label": `${name}, head ${h + 1}` },
        createThumbnail(values, pieces.length));
      button.onclick = () => selectHead(l, h);
      return button;
    });
    grid.append(createHint(name), ...row);
    return row;
  });
  grid.onkeydown = (event) => {
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0],
      ArrowDown: [1, 0] }[event.key];
    if (!step) return;
    event.preventDefault();
    const next = buttons[layer + step[0]]?.[head + step[1]];
    next?.click();
    next?.focus();
  };

  selectHead(layer, head);
  text.selectPiece(pieces.length - 1);
  const truncationNote = tokenCount > pieces.length
    ? ` These are the first ${pieces.length} of ${formatInteger(tokenCount)} ${unit}s.` : "";
  const layerNote = layers.at(-1).number > layers.length
    ? " This model's other layers have no attention." : "";
  return [
    createElement("h3", {}, `What does each ${unit} attend to?`),
    createElement("p.hint", {}, `Point at a ${unit}, or use the arrow keys. A click pins `
      + `it. The darker the blue, the greater the attention weight.${truncationNote}`),
    text.element,
    createElement(".columns", {},
      createElement(".fitted", {}, createElement("h4", {}, "Choose a head"), grid),
      createElement(".narrow", {}, heading, bars, createElement("p.hint", {},
        "Each small square is one head's attention matrix. The orange line is this "
        + `${unit}'s row.${layerNote}`))),
  ];
}
