// The desk's counts of hands. An input shows the stored count, unless it has been
// edited since. An edit is sent before every request until the server accepts it.
"use strict";

const unsavedInputs = new Set();

hooks.beforeRequest = async () => {
  for (const input of unsavedInputs) {
    const { value: count, dataset: { ballot, entry } } = input;
    const reply = input.isConnected ? await postFields("host/hands", { ballot, entry, count }) : {};
    input.setCustomValidity(reply.level === "error" ? reply.message : "");
    input.title = input.validationMessage;
    if (reply.message === NO_RESPONSE) return;
    if (input.validity.valid && input.value === count) unsavedInputs.delete(input);
  }
};

hooks.afterRender = () => {
  for (const input of document.querySelectorAll("input[data-ballot]"))
    if (!unsavedInputs.has(input) && +input.value !== +input.defaultValue) input.value = input.defaultValue;
};

main.addEventListener("input", ({ target: input }) => {
  if (!input.dataset.ballot) return;
  unsavedInputs.add(input);
  if (!document.getElementById("offline").hidden) return; // polling retries
  enqueue(refreshPage);
});

// Enter in a count would otherwise submit #advance, and close the ballot.
main.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input[form=advance]")) event.preventDefault();
});
