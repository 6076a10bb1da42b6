// The server renders every page. This only fetches one again, and swaps in the parts that changed.
"use strict";

const byId = (id) => document.getElementById(id);
const pause = (seconds) => new Promise((go) => setTimeout(go, 1000 * seconds));

async function load(url, options) {
  try {
    const response = await fetch(url, options);
    if (response.status >= 500) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    byId("away").hidden = true;
    return { page, status: response.status };
  } catch {
    byId("away").hidden = false;
    return {};
  }
}

function swap(page) {
  for (const part of page.querySelectorAll("[data-part]")) {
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
    swap(page);
    if (!page.getElementById(region.id).dataset.follow) return;
  }
}

function checkWhileTyping(form) {
  const text = form.elements.spec;
  let timer;
  async function check() {
    const sent = text.value;
    const body = new URLSearchParams(new FormData(form));
    const { page } = await load(form.getAttribute("action"), { method: "POST", body });
    if (page && sent === text.value) swap(page);
  }
  text.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(check, 600);
  });
  form.addEventListener("click", (event) => {
    const line = Number(event.target.dataset.line);
    if (!line) return;
    const lines = text.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
    text.focus();
    text.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    text.scrollTop = (text.scrollHeight * (line - 3)) / lines.length;
  });
  if (!form.querySelector(".error, .fine")) check();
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
if (byId("editor")?.elements.session) checkWhileTyping(byId("editor"));
if (byId("report")) fitToContent(byId("report"));
