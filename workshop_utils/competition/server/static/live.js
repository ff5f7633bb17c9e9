// Keeps a page up to date, and sends its forms and files. All HTML comes from the
// server's templates; scripts write only plain text. Each page's own script follows.
"use strict";

const main = document.querySelector("main");
const toast = document.getElementById("toast");
const HEADERS = { "X-Verse": "1" };
const REQUEST_TIMEOUT_MS = 10000;
const DOUBLE_CLICK_MS = 500;
// For the responses that have no JSON, by HTTP status.
const TRANSPORT_ERRORS = {
  413: "That is too large.",
  503: "The host has no room for this upload right now. Try again in a minute.",
};
const NO_RESPONSE = "The host did not answer. Check the Wi-Fi, and try again.";

// A page's own script may replace these.
const hooks = { async beforeRequest() {}, afterRender() {}, askQuestion() {} };

// Requests run one at a time, so that they reach the server in the order of input.
let requestQueue = Promise.resolve();
const enqueue = (task) =>
  (requestQueue = requestQueue.then(() => hooks.beforeRequest()).then(task).catch(console.error));

// A success fades. Anything else stays until it is clicked or replaced.
let toastTimer;
function showToast({ message = "", level = "success" }) {
  clearTimeout(toastTimer);
  Object.assign(toast, { textContent: message, hidden: !message, className: level });
  if (level === "success") toastTimer = setTimeout(() => (toast.hidden = true), 4000 + 60 * message.length);
}

const request = (url, options = {}) =>
  fetch(url, { ...options, headers: HEADERS, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });

const makeErrorReply = (status) => ({ level: "error", message: TRANSPORT_ERRORS[status] ?? NO_RESPONSE });

async function postFields(url, fields) {
  let response;
  try {
    response = await request(url, { method: "POST", body: new URLSearchParams(fields) });
    return await response.json();
  } catch {
    return makeErrorReply(response?.status);
  }
}

// In a directory, files of different participants may have the same name.
const getFileLabel = (file) => file.webkitRelativePath || file.name;

// Uses XMLHttpRequest, because fetch() cannot report an upload's progress.
function postFile(action, file, fields) {
  const { fileLimit, fileTooLarge } = document.body.dataset;
  if (file.size > +fileLimit) return { level: "error", message: fileTooLarge };
  return new Promise((resolve) => {
    const upload = new XMLHttpRequest(), url = new URL(action, location.href);
    for (const field of Object.entries({ ...fields, name: getFileLabel(file) })) url.searchParams.set(...field);
    upload.open("POST", url);
    upload.responseType = "json";
    for (const header of Object.entries(HEADERS)) upload.setRequestHeader(...header);
    upload.upload.onprogress = ({ loaded, total }) =>
      showToast({ level: "progress", message: `Sending ${file.name}: ${Math.round((100 * loaded) / total)}%` });
    upload.onloadend = () => resolve(upload.response ?? makeErrorReply(upload.status));
    upload.send(file);
  });
}

// Calls send(extraFields). If the server replies with a question, asks it and resends.
async function submit(send, extraFields = {}) {
  const reply = await send(extraFields);
  if (reply.question) hooks.askQuestion(reply, (answer) => submit(send, answer));
  showToast(reply.question ? {} : reply);
  return reply;
}

// Changes only the nodes that differ, so that typing, focus and scrolling survive.
function patchNode(node, updated) {
  if (node.nodeName !== updated.nodeName || node.id !== updated.id) return node.replaceWith(updated);
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== updated.nodeValue) node.nodeValue = updated.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames())
    if (!updated.hasAttribute(name) && name !== "open" && name !== "style") node.removeAttribute(name);
  for (const { name, value } of updated.attributes)
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const children = [...node.childNodes], updatedChildren = [...updated.childNodes];
  updatedChildren.forEach((child, i) => (children[i] ? patchNode(children[i], child) : node.append(child)));
  children.slice(updatedChildren.length).forEach((child) => child.remove());
}

let renderedAt = performance.now();
async function refreshPage() {
  const response = await request(`${location.pathname}?seen=${main.dataset.version}`).catch(() => null);
  const html = await response?.text().catch(() => "");
  document.getElementById("offline").hidden = Boolean(response?.ok);
  if (response?.status !== 200 || !html) return;
  const getViewId = () => main.querySelector("section").id, previousViewId = getViewId();
  patchNode(main, new DOMParser().parseFromString(html, "text/html").querySelector("main"));
  renderedAt = performance.now();
  if (getViewId() !== previousViewId) scrollTo(0, 0);
  updateCountdowns();
  hooks.afterRender();
}

function updateCountdowns() {
  for (const clock of document.querySelectorAll("[data-seconds-left]")) {
    const elapsed = (performance.now() - renderedAt) / 1000;
    const seconds = Math.max(Math.ceil(clock.dataset.secondsLeft - elapsed), 0);
    clock.textContent = `· ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} to go`;
  }
}

async function pollForever() {
  // The jitter keeps a room's phones from all polling in the same instant.
  await new Promise((resolve) => setTimeout(resolve, main.dataset.pollMs * (0.75 + Math.random() / 2)));
  if (!document.hidden) await enqueue(refreshPage);
  pollForever();
}

// A double click is one action, whichever button is under the second click by then.
let lastClick = { timeStamp: -Infinity };
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const { timeStamp, clientX, clientY } = event;
  const isNear = Math.hypot(clientX - lastClick.clientX, clientY - lastClick.clientY) < 12;
  const isRepeat = event.detail > 1 || (isNear && timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS);
  lastClick = { timeStamp, clientX, clientY };
  if (isRepeat) {
    event.preventDefault();
    event.stopPropagation();
  } else if (button.dataset.opens) document.getElementById(button.dataset.opens).click();
}, { capture: true });

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const { target: form, submitter: button } = event, fields = [...new FormData(form, button)];
  if (button?.matches("[data-toggle][aria-pressed=true]")) fields.push(["on", "0"]);
  async function send(extraFields) {
    const reply = await postFields(form.getAttribute("action"), [...fields, ...Object.entries(extraFields)]);
    if (reply.question || reply.level === "error") return reply;
    form.querySelectorAll("textarea, input:not([type])").forEach((input) => (input.value = ""));
    if (form.id === "enter") scrollTo(0, 0);
    return reply;
  }
  enqueue(async () => {
    const { chosen } = await submit(send);
    if (!chosen) return refreshPage();
    for (const option of document.querySelectorAll("[aria-pressed]"))
      option.setAttribute("aria-pressed", chosen.includes(+option.value));
  });
});

document.addEventListener("change", async ({ target: input }) => {
  if (input.type !== "file") return;
  const files = [...input.files].filter((file) => !file.name.startsWith(".")), replies = [];
  input.value = "";
  for (const file of files) replies.push(await submit((fields) => postFile(input.dataset.action, file, fields)));
  if (files.length !== 1) {
    const problems = replies.flatMap(({ level, message }, i) => (level ? `${getFileLabel(files[i])}: ${message}` : []));
    const message = problems.join("\n") || (files.length ? `${files.length} files accepted.` : "No file was sent.");
    showToast({ message, level: problems.length || !files.length ? "warning" : "success" });
  }
  enqueue(refreshPage);
});

toast.addEventListener("click", () => (toast.hidden = true));
document.addEventListener("visibilitychange", () => enqueue(refreshPage));
setInterval(updateCountdowns, 500);
updateCountdowns();
pollForever();
