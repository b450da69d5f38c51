// The cards: one for each lease, dirty desktop and idle browser.
import { call } from "./broker.js";
import { timer } from "./clock.js";
import { $, ask, complain, h, icon, redraw } from "./dom.js";
import { keepFresh, letGo } from "./pictures.js";

/** @typedef {import("./broker.js").Card} Card */

const thumbnailPause = 2000;
/** With more leases than this, the cards are smaller. */
const crowd = 12;

/** @param {Card} card */
export function titleOf(card) {
  if (card.lease) return card.tag || card.profile || `Lease ${card.lease}`;
  if (card.surface) return card.profile || (card.spare && card.state === "ready" ? "Spare browser" : "Browser");
  return `Slot ${card.slot}`;
}

/** @param {Card} card */
const stateOf = (card) => (card.state !== "ready" ? card.state : card.retained ? "retained" : "idle");

/** @param {Card} card */
const hasScreen = (card) => Boolean(card.desktop || card.surface) && card.state !== "starting" && card.state !== "stopping";

/**
 * Lists what a card stands for, each part as an icon's name and a text.
 * @param {Card} card
 */
export function partsOf(card) {
  const parts = [];
  if (card.surface) {
    const whose = card.lease ? card.profile || "throwaway" : "";
    parts.push(["browser", [whose, card.surface, card.headless && "headless", card.lease && card.retained && "retained"].filter(Boolean).join(" · ")]);
  }
  if (card.desktop) parts.push(["desktop", [card.desktop, card.display].filter(Boolean).join(" · ")]);
  const numbers = [!card.desktop && card.slot && `slot ${card.slot}`, card.ports && `${card.ports.length > 1 ? "ports" : "port"} ${card.ports.join(", ")}`].filter(Boolean);
  if (numbers.length > 0) parts.push(["plug", numbers.join(" · ")]);
  return parts;
}

/** @param {Card} card */
function outlookOf(card) {
  if (card.lease) return [icon("holder"), h("span", { title: card.holder }, card.holder, !!card.expires && h("span", {}, ", ", timer("until", card.expires), " left"))];
  if (card.state === "dirty") return [h("span", {}, card.windows === 1 ? "1 window remains" : `${card.windows ?? 0} windows remain`)];
  if (card.idleStop) return [h("span", {}, "Stops in ", timer("until", card.idleStop))];
  return [h("span", {}, card.retained ? "Kept running" : "")];
}

/**
 * Says what a card's button is called, and what to ask first if anything can be lost.
 * @param {Card} card
 */
function endingOf(card) {
  if (card.lease) {
    return ["End", `End lease ${card.lease}?`, `“${titleOf(card)}” loses what it has leased. If offstage run started it, its command is ended too.`];
  }
  if (card.state === "dirty") {
    return ["Clear", `Clear slot ${card.slot}?`, "The programs that still have windows there are disconnected, and lose any unsaved work."];
  }
  return card.retained ? ["Stop", "Stop this retained browser?", `The logins of “${titleOf(card)}” that live only in its process are lost.`] : ["Stop"];
}

class CardView {
  /**
   * @param {Card} card
   * @param {(card: Card) => void} watch
   */
  constructor(card, watch) {
    this.card = card;
    this.filming = false;
    this.image = h("img", { alt: "" });
    this.blank = h("span", { className: "blank" });
    this.screen = h("button", { className: "screen" }, this.blank, this.image, h("span", { className: "invite" }, "Watch"));
    this.text = h("div", { className: "text" });
    this.outlook = h("p", {});
    this.button = h("button", { className: "end", onclick: () => this.end() });
    this.element = h("li", { className: "card", id: card.id, tabIndex: -1 }, this.screen, this.text, h("footer", {}, this.outlook, this.button));
    this.element.onclick = ({ target }) => {
      if (target !== this.button && hasScreen(this.card) && (this.screen.contains(/** @type {Node} */ (target)) || getSelection()?.isCollapsed)) watch(this.card);
    };
    this.image.onload = () => this.screen.classList.add("shown");
    this.image.addEventListener("fail", (event) => {
      this.screen.classList.remove("shown");
      this.blank.replaceChildren(icon(this.card.surface ? "browser" : "desktop"), /** @type {CustomEvent<Error>} */ (event).detail.message);
    });
  }

  /** @param {Card} card */
  update(card) {
    const title = titleOf(card), [verb] = endingOf(card), state = stateOf(card), visible = hasScreen(card);
    this.card = card;
    if (visible && !this.filming) keepFresh(this.image, card.id, thumbnailPause);
    if (!visible && this.filming) letGo(this.image);
    this.filming = visible;
    this.screen.disabled = !visible;
    this.screen.ariaLabel = visible ? `Watch ${title}` : `${title} has no screen`;
    this.button.textContent = verb;
    this.button.ariaLabel = `${verb} ${title}`;
    this.button.hidden = !card.lease && !visible;
    redraw(this.blank, visible, () => (card.desktop || card.surface ? [icon(card.surface ? "browser" : "desktop")] : [icon("plug"), "No screen"]));
    redraw(this.outlook, card, () => outlookOf(card));
    redraw(this.text, card, () => [
      h("h3", { title }, title),
      h("p", { className: "status" },
        h("span", { className: `badge ${state}` }, card.lease ? `Lease ${card.lease}` : state),
        !!card.taken && timer("since", card.taken)),
      ...partsOf(card).map(([name, text]) => h("p", {}, icon(name), h("span", { title: text }, text))),
    ]);
  }

  async end() {
    const [verb, question, warning] = endingOf(this.card);
    if (question && !(await ask(question, warning, verb))) return;
    this.element.classList.add("ending");
    await call(`end/${this.card.id}`, { method: "POST" }).catch(complain);
    this.element.classList.remove("ending");
  }

  remove() {
    if (this.element.contains(document.activeElement)) $("main").focus({ preventScroll: true });
    letGo(this.image);
    this.element.remove();
  }
}

/** @type {Map<string, CardView>} */
const views = new Map();

/**
 * @param {Card[]} cards
 * @param {(card: Card) => void} watch
 */
export function showCards(cards, watch) {
  for (const [id, view] of views) {
    if (!cards.some((card) => card.id === id)) {
      view.remove();
      views.delete(id);
    }
  }
  const leased = cards.filter((card) => card.lease);
  for (const [section, members] of Object.entries({ "#leased": leased, "#unleased": cards.filter((card) => !card.lease) })) {
    const list = $(`${section} .cards`);
    $(section).hidden = members.length === 0;
    $(`${section} .count`).textContent = String(members.length);
    members.forEach((card, place) => {
      const view = views.get(card.id) ?? new CardView(card, watch);
      views.set(card.id, view);
      view.update(card);
      if (list.children[place] !== view.element) list.insertBefore(view.element, list.children[place] ?? null);
    });
  }
  $("#empty").hidden = cards.length > 0;
  $("main").classList.toggle("crowded", leased.length > crowd);
}
