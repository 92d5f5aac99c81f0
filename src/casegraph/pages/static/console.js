// Shortcuts and small comforts. Every screen works without this file.
"use strict";

// A form may not be sent again for this long. It ends, as a download leaves the page in place.
const SECOND_CLICK = 3000;
const TAKES_KEYS = "textarea, select, input:not([type=checkbox], [type=radio])";
const TYPED_INTO = "textarea, input[type=search], input[type=text], input:not([type])";

const help = document.getElementById("keys");
// After `g`, however long ago: a late `u` must open Upkeep, and not press a screen's Undo.
let awaitsScreen = false;

function visible(selector) {
  const found = document.querySelectorAll(`main :is(${selector})`);
  return [...found].filter((element) => element.checkVisibility());
}

function move(by) {
  const marked = visible("[data-item]");
  const items = marked.length ? marked : visible("a[href^='/incidents/']");
  const current = items.findIndex((item) => item.contains(document.activeElement));
  const item = items[current < 0 ? 0 : current + by];
  if (!item) return;
  // Never a button, so that Enter opens something and changes nothing.
  const target = item.querySelector("a[href]") ?? item;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  item.scrollIntoView({ block: "nearest" });
}

const shortcuts = new Map([
  ["?", () => help?.showModal()],
  ["/", () => visible(TYPED_INTO)[0]?.focus()],
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["g", () => (awaitsScreen = true)],
]);

// A screen gives a control a key of its own with `data-key`.
function pressMarked(event) {
  const [control] = visible(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  control.focus();
  if (!control.matches(TYPED_INTO)) control.click();
}

function whileTyping(event) {
  if (event.key === "Escape") event.target.blur();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    event.target.form?.querySelector("button:not([type=button])")?.click();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || help?.open) return;
  if (event.target.matches(TAKES_KEYS)) return whileTyping(event);
  if (event.repeat && !shortcuts.has(event.key)) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (awaitsScreen) {
    awaitsScreen = false;
    document.querySelector(`.top [data-key="${CSS.escape(event.key)}"]`)?.click();
  } else if (shortcuts.has(event.key)) {
    event.preventDefault();
    shortcuts.get(event.key)();
  } else {
    pressMarked(event);
  }
});

// A double click must not record a step twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  setTimeout(() => form.removeAttribute("aria-busy"), SECOND_CLICK);
});

const showKeys = document.getElementById("show-keys");
if (showKeys) {
  showKeys.hidden = false;
  showKeys.addEventListener("click", () => help.showModal());
}

// Times are written in UTC. Pointing at one gives the reader's own.
for (const time of document.querySelectorAll("time[datetime]:not([title])")) {
  time.title = `${new Date(time.dateTime).toLocaleString()}, your time`;
}

// A text that was refused is taken up at its first fault.
const refused = document.querySelector("textarea[data-caret]");
refused?.setSelectionRange(refused.dataset.caret, refused.dataset.caret);
refused?.focus({ preventScroll: true });
