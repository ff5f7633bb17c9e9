// The participant's page: codes that arrive in a link, and the question on replacing.
"use strict";

const dialog = document.getElementById("question");
const getElement = (id) => document.getElementById(id);

hooks.askQuestion = ({ message, question }, resend) => {
  const keyForm = getElement("replace-by-key"), errorText = getElement("question-error");
  async function answer(fields) {
    dialog.close();
    const reply = await resend(fields);
    if (fields.key && reply.level === "error") { // let a mistyped key be corrected
      Object.assign(errorText, { textContent: reply.message, hidden: false });
      showToast({});
      dialog.showModal();
    }
    enqueue(refreshPage);
  }
  const makeButton = (target) =>
    Object.assign(document.createElement("button"), {
      textContent: `Replace my No. ${target}`,
      onclick: () => answer({ target }),
    });
  getElement("question-text").textContent = message;
  getElement("replace-owned").replaceChildren(...question.owned.map(makeButton));
  keyForm.reset();
  keyForm.hidden = !question.needsKey;
  errorText.hidden = true;
  keyForm.onsubmit = (event) => {
    event.preventDefault();
    answer({ key: keyForm.elements.key.value });
  };
  getElement("separate").onclick = () => answer({ target: 0 });
  dialog.oncancel = getElement("cancel").onclick = () => {
    dialog.close();
    showToast({ level: "warning", message: "The new poem was not entered." });
  };
  dialog.showModal();
};

// A link from a notebook carries the code in its fragment.
function fillInCode() {
  if (!location.hash.startsWith("#verse")) return;
  const textarea = getElement("code");
  if (!textarea)
    return showToast({ level: "error", message: "Entries are closed. The host can reopen them, or add your code." });
  textarea.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  textarea.scrollIntoView({ block: "center" });
  const label = textarea.form.querySelector("button").textContent;
  showToast({ level: "progress", message: `Your code is filled in. Press “${label}”.` });
}

addEventListener("hashchange", fillInCode);
fillInCode();
