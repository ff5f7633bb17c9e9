// Text shaded by negative log-likelihood. Selecting a token lists its alternatives.

function buildWidget(
  { unit, prompt, pieces, tokenCount, intensities, alternatives, legend },
) {
  const getColor = (intensity) => `rgba(240, 135, 0, ${0.78 * intensity})`;
  const heading = createElement("h4"), bars = createElement(".bars.five-rows");
  const text = createSelectableText(pieces, `The ${unit} to inspect`, (index) => {
    const [, probability] = alternatives[index].find(([, , isInText]) => isInText);
    heading.replaceChildren(createTokenLabel(pieces[index]), " had a probability of ",
      createElement("b.probability", {}, formatPercent(probability)));
    bars.replaceChildren(...alternatives[index].map(([token, probability, isInText]) =>
      createBar([createTokenLabel(token)], probability, formatPercent(probability),
        isInText ? ".in-text" : "")));
  });
  text.spans.forEach((span, i) => (span.style.backgroundColor = getColor(intensities[i])));
  text.element.prepend(createElement("b.prompt", {}, prompt));
  text.element.classList.add("long");
  text.selectPiece(intensities.indexOf(Math.max(...intensities.slice(0, 200))));

  const swatches = legend.map(([probability, intensity]) => createElement("span",
    { style: `background:${getColor(intensity)}` }, Math.round(100 * probability) + "%"));
  const truncationNote = tokenCount > pieces.length
    ? ` These are the first ${formatInteger(pieces.length)} of ${formatInteger(tokenCount)}.`
    : "";
  return [
    createElement("h3", {}, `How probable was each ${unit}?`),
    createElement("p.hint", {}, "The darker the orange, the lower the probability, before "
      + `temperature and filters. Point, tap or use the arrow keys.${truncationNote}`),
    createElement(".columns", {},
      createElement(".wide", {}, text.element),
      createElement(".narrow", {}, heading, bars,
        createElement(".legend", {}, ...swatches),
        createElement("p.hint.legend-labels", {},
          createElement("span", {}, "probable"), createElement("span", {}, "improbable")))),
  ];
}
