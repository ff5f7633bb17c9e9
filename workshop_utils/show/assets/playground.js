// The sampling playground. computeProbabilities is compute_probabilities of sampling.py,
// for logits in descending order. A browser test compares the two.

const BAR_COUNT = 10, SAMPLE_COUNT = 24;
const UNFILTERED = { temperature: 1, top_k: 0, top_p: 1, min_p: 0 };
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// Each filter keeps a prefix of the tokens. cutoffs lists [filter name, prefix length].
function computeProbabilities(logits, { temperature, top_k, top_p, min_p }) {
  if (temperature === 0) {
    return { probabilities: logits.map((_, i) => +(i === 0)), cutoffs: [["greedy", 1]] };
  }
  const weights = logits.map((logit) => Math.exp((logit - logits[0]) / temperature));
  const cutoffs = [];
  let keptCount = logits.length;
  function applyFilter(name, isExcluded) {
    const first = logits.findIndex((_, i) => i < keptCount && isExcluded(i));
    if (first >= 0) cutoffs.push([name, (keptCount = first)]);
  }
  if (0 < top_k && top_k < keptCount) {
    applyFilter("top-k", (i) => logits[i] < logits[top_k - 1]);
  }
  if (top_p < 1) {
    const total = sum(weights.slice(0, keptCount));
    let cumulative = 0;
    applyFilter("top-p", (i) => (cumulative += i ? weights[i - 1] / total : 0) >= top_p);
  }
  if (min_p > 0) applyFilter("min-p", (i) => weights[i] < min_p);
  const total = sum(weights.slice(0, keptCount));
  const probabilities = weights.map((weight, i) => (i < keptCount ? weight / total : 0));
  return { probabilities, cutoffs };
}

// The payload has only some ranks of a large vocabulary's tail: interpolate linearly.
function interpolateLogits(ranks, logits) {
  return ranks.flatMap((rank, i) => {
    const gap = (ranks[i + 1] ?? rank + 1) - rank;
    const change = (logits[i + 1] ?? logits[i]) - logits[i];
    return Array.from({ length: gap }, (_, step) => logits[i] + (change * step) / gap);
  });
}

function buildWidget({ unit, ranks, prompts }) {
  const vocabSize = ranks.at(-1) + 1;
  const SLIDERS = [
    ["temperature", 0, 3, 0.05, "Low sharpens the distribution. High flattens it."],
    ["top_k", 0, Math.min(vocabSize, 65), 1, `Keep the k most probable ${unit}s.`],
    ["top_p", 0.01, 1, 0.01, "Keep the fewest whose probabilities sum to p."],
    ["min_p", 0, 1, 0.01, "Keep those with at least p times the top probability."],
  ];
  const promptText = createElement(".text"), heading = createElement("h4");
  const bars = createElement(".bars"), samples = createElement(".samples");
  const sampleUniforms = () => Array.from({ length: SAMPLE_COUNT }, Math.random);
  let uniforms = sampleUniforms(), tokens, logits, unfiltered;

  const sliders = SLIDERS.map(([name, min, max, step, hint]) => {
    const label = name.replace("_", "-"), output = createElement("output");
    const input = createElement("input",
      { type: "range", name, min, max, step, "aria-label": label });
    input.value = UNFILTERED[name];
    input.oninput = render;
    const element = createElement("label.slider", {},
      createElement("b", {}, label), output, input, createHint(hint));
    return { name, input, output, element };
  });

  // One bar for the total probability of the ranks from start to end, exclusive.
  function createRangeBar(label, start, end, probabilities, cutoffs) {
    const probability = sum(probabilities.slice(start, end));
    const [filterName] = cutoffs.find(([, keptCount]) => start >= keptCount) ?? [];
    const element = createBar([label], probability,
      filterName ?? formatPercent(probability), filterName ? ".filtered" : "");
    element.dataset.probability = probability;
    element.querySelector(".track").append(createElement(".outline",
      { style: `width:${100 * sum(unfiltered.slice(start, end))}%` }));
    return element;
  }

  function render() {
    const settings = {};
    for (const { name, input, output } of sliders) {
      const value = (settings[name] = input.valueAsNumber);
      const isOff = name !== "temperature" && value === UNFILTERED[name];
      output.value = isOff ? "off" : value.toFixed(name === "top_k" ? 0 : 2);
    }
    const { probabilities, cutoffs } = computeProbabilities(logits, settings);
    const keptCount = cutoffs.at(-1)?.[1] ?? vocabSize;
    heading.replaceChildren(createElement("b.kept-count", {}, formatInteger(keptCount)),
      ` of ${formatInteger(vocabSize)} ${unit}s can be sampled`);
    bars.replaceChildren(...tokens.slice(0, BAR_COUNT).map((token, i) =>
      createRangeBar(createTokenLabel(token), i, i + 1, probabilities, cutoffs)));
    if (vocabSize > BAR_COUNT) {
      const label = createHint("the rest");
      bars.append(createRangeBar(label, BAR_COUNT, vocabSize, probabilities, cutoffs));
    }
    // Inverse CDF: the first rank at which the cumulative probability exceeds uniform.
    samples.replaceChildren(...uniforms.map((uniform) =>
      createTokenLabel(tokens[probabilities.findIndex((p) => (uniform -= p) < 0)] ?? "")));
  }

  function createButton(label, onClick) {
    const element = createElement("button.pill", {}, label);
    element.onclick = () => {
      onClick();
      render();
    };
    return element;
  }

  const promptButtons = prompts.map((prompt, index) => {
    const characters = [...prompt.text];
    const label = (characters.length > 24 ? "…" : "") + characters.slice(-24).join("");
    return createButton(label.replaceAll("\n", "↵") || "(no prompt)", () => {
      promptButtons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
      promptText.replaceChildren(prompt.text, createElement("span.placeholder", {}, "?"));
      [tokens, logits] = [prompt.tokens, interpolateLogits(ranks, prompt.logits)];
      unfiltered = computeProbabilities(logits, UNFILTERED).probabilities;
    });
  });
  promptButtons[0].click();

  const resetButton = createButton("Reset", () =>
    sliders.forEach(({ name, input }) => (input.value = UNFILTERED[name])));
  const resampleButton = createButton(`Sample ${SAMPLE_COUNT} again`,
    () => (uniforms = sampleUniforms()));
  return [
    createElement("h3", {}, `Which ${unit} comes next?`),
    createElement(".pills", {}, ...(promptButtons.length > 1 ? promptButtons : [])),
    promptText,
    createElement(".columns", {},
      createElement(".controls", {}, ...sliders.map(({ element }) => element), resetButton),
      createElement(".wide", {}, heading, bars, createElement("p.hint", {},
        "Blue: the distribution that is sampled. Outline: the model's own distribution."))),
    createElement(".sample-row", {}, resampleButton, samples),
  ];
}
