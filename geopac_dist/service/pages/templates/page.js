// The server renders every page. This fetches one again and swaps in the parts that changed, and
// keeps what is typed in the editor.
"use strict";

const byId = (id) => document.getElementById(id);
const pause = (seconds) => new Promise((go) => setTimeout(go, 1000 * seconds));

async function load(url, options) {
  try {
    const response = await fetch(url, options);
    if (response.status >= 500) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    byId("away").hidden = true;
    return { page, status: response.status, movedTo: response.redirected && response.url };
  } catch {
    byId("away").hidden = false;
    return {};
  }
}

function swap(page, region) {
  for (const part of page.querySelectorAll(`header [data-part], #health, #${region} [data-part]`)) {
    const old = byId(part.id);
    if (old && !old.isEqualNode(part)) old.replaceWith(part);
  }
}

async function follow(region) {
  const { follow: url, seconds, atOnce } = region.dataset;
  for (let wait = atOnce === undefined; ; wait = true) {
    if (wait) await pause(seconds);
    if (document.hidden) continue;
    const { page, status } = await load(url);
    if (status === 401) return location.reload();
    if (status !== 200) continue;
    swap(page, region.id);
    if (!page.getElementById(region.id).dataset.follow) return;
  }
}

// The tab keeps a draft for each text that the editor starts from, until that draft is submitted.
function keepDraft(form) {
  const text = form.elements.spec;
  const key = location.pathname + form.dataset.start;
  text.value = sessionStorage.getItem(key) ?? text.value;
  byId("draft").hidden = text.value === text.defaultValue;
  text.addEventListener("input", () => {
    // An unchanged text is no draft, and must not hide the spec of a study that has grown since.
    if (text.value === text.defaultValue) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, text.value);
  });
  form.addEventListener("accepted", () => sessionStorage.removeItem(key));
  byId("draft").querySelector("button").addEventListener("click", () => {
    setSpec(text, text.defaultValue);
    byId("draft").hidden = true;
  });
}

function setSpec(text, value) {
  text.value = value;
  text.dispatchEvent(new Event("input"));
}

// The field Name shows and edits the spec's own line, so that the two cannot disagree.
function mirrorName(text) {
  const field = byId("naming").querySelector("input");
  const line = /^((?:(?![ \t]*\[).*\n)*?)[ \t]*name[ \t]*=[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'(.*?)'|[^#\n]*)/;
  function show() {
    const [, , escaped, literal] = text.value.match(line) ?? [];
    if (document.activeElement !== field) field.value = escaped?.replace(/\\(["\\])/g, "$1") ?? literal ?? "";
  }
  field.addEventListener("input", () => {
    const named = `name = ${JSON.stringify(field.value)}`;
    const old = text.value;
    setSpec(text, line.test(old) ? old.replace(line, (_, before) => before + named) : `${named}\n${old}`);
  });
  text.addEventListener("input", show);
  byId("naming").hidden = false;
  show();
}

// The form is sent from here, so that whatever the answer is, the page and its text stay.
function sendInPlace(form) {
  const text = form.elements.spec;
  let timer;
  let latest;
  async function send(action) {
    clearTimeout(timer);
    const body = (latest = new URLSearchParams(new FormData(form)));
    body.set("action", action);
    text.readOnly = action === "submit";
    byId("waiting").hidden = action === "check";
    const { page, status, movedTo } = await load(form.getAttribute("action"), { method: "POST", body });
    if (action === "submit") text.readOnly = false;
    if (movedTo) return showRun(movedTo);
    if (body !== latest) return;
    byId("waiting").hidden = byId("away").hidden = true;
    byId("unsent").hidden = Boolean(page);
    byId("signed-out").hidden = status !== 401 && status !== 403;
    if (page?.getElementById("verdict")) return swap(page, "editor");
    const error = byId("signed-out").hidden && page?.querySelector(".error");
    byId("verdict").replaceChildren(error || "");
  }
  function showRun(url) {
    form.dispatchEvent(new Event("accepted"));
    history.replaceState(null, "", `new?run=${url.split("/").pop()}`); // Back leads to its spec.
    location.assign(url);
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!text.readOnly) send(event.submitter.value);
  });
  text.addEventListener("input", () => {
    latest = undefined;
    clearTimeout(timer);
    timer = setTimeout(send, 600, "check");
  });
  if (!byId("verdict").querySelector("div")) send("check");
}

function selectBlamedLines(form) {
  const text = form.elements.spec;
  form.addEventListener("click", (event) => {
    const line = Number(event.target.dataset.line);
    if (!line) return;
    const lines = text.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
    text.focus();
    text.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    text.scrollTop = (text.scrollHeight * (line - 3)) / lines.length;
  });
}

function fitToContent(frame) {
  function fit() {
    const page = frame.contentDocument;
    if (page.URL === "about:blank" || !page.body) return;
    byId("drawing").hidden = true;
    // The study's page has the title already.
    page.querySelector("h1")?.remove();
    // A table's height must not follow the frame's, which follows the tables.
    for (const box of page.querySelectorAll(".scroll")) box.style.maxHeight = "40rem";
    const resize = () => (frame.style.height = `${page.documentElement.offsetHeight + 1}px`);
    new ResizeObserver(resize).observe(page.documentElement);
  }
  byId("drawing").hidden = false;
  frame.addEventListener("load", fit);
  if (frame.contentDocument.readyState === "complete") fit();
}

document.querySelectorAll("[data-follow]").forEach(follow);
if (byId("editor")) {
  keepDraft(byId("editor"));
  mirrorName(byId("editor").elements.spec);
  selectBlamedLines(byId("editor"));
  if (byId("editor").elements.session) sendInPlace(byId("editor"));
}
// After Back, a page must not show what was left in its forms above an answer to something else.
addEventListener("pageshow", (event) => event.persisted && location.reload());
// The second click of a double click could land on the button of the next page, such as Retry.
addEventListener("click", (event) => event.detail > 1 && event.target.type === "submit" && event.preventDefault());
if (byId("report")) fitToContent(byId("report"));
