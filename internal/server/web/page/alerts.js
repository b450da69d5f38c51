// Tells a user who is looking elsewhere about a request for help: with a notification, and through a screen reader.
import { $, complain, inFront } from "./dom.js";

/** @import { Ask } from "./broker.js" */

/** The most notifications that are raised at once, as when the page opens with many requests waiting. */
const burst = 5;

/** The open requests that the user has been told about. @type {Map<number, Notification | undefined>} */
const told = new Map();

/** Browsers have no notifications for a page that is served from another machine without TLS. */
const permission = () => ("Notification" in window && isSecureContext ? Notification.permission : "missing");

/** @param {Ask} ask */
function notify({ id, message }) {
  if (permission() !== "granted") return undefined;
  try {
    // The tag stops several tabs of this page from each showing the request.
    const notification = new Notification("offstage needs your help", { body: message, tag: `ask-${id}`, icon: "ui/icon.svg", requireInteraction: true });
    notification.onclick = () => {
      focus();
      notification.close();
      $("#asks").scrollIntoView();
    };
    return notification;
  } catch {
    return undefined; // on phones, only a service worker may raise one
  }
}

/**
 * Announces the requests that are new, and takes back the notifications of those that are over.
 * @param {Ask[]} asks
 */
export function alertTo(asks) {
  for (const [id, notification] of told) {
    if (!asks.some((ask) => ask.id === id)) {
      notification?.close();
      told.delete(id);
    }
  }
  const fresh = asks.filter((ask) => !told.has(ask.id));
  fresh.forEach((ask, i) => told.set(ask.id, i < burst ? notify(ask) : undefined));
  if (fresh.length > 0) inFront($("#spoken")).textContent = `Help is needed: ${fresh[0].message}`;
  if (asks.length === 0) $("#spoken").textContent = "";
  showOffer();
}

function showOffer() {
  for (const button of document.querySelectorAll("button.allow")) button.toggleAttribute("hidden", permission() !== "default");
}

async function allow() {
  if ((await Notification.requestPermission()) === "denied") complain(new Error("Notifications are blocked. Allow them in your browser’s settings for this site."));
  showOffer();
  $("main").focus({ preventScroll: true });
}

for (const button of document.querySelectorAll("button.allow")) button.addEventListener("click", allow);
