// The cards: one for each lease, dirty desktop and idle browser.
import { call } from "./broker.js";
import { timer } from "./clock.js";
import { $, ask, complain, h, icon, redraw, setText } from "./dom.js";
import { drawLabel, labelsOf, pathShape, titleShape } from "./labels.js";
import { heirOf, List } from "./list.js";
import { keepFresh, letGo } from "./pictures.js";
import { clearSearch, isSearching, matchesSearch, onSearch } from "./search.js";

/** @import { Card, State } from "./broker.js" */
/** @import { Label } from "./labels.js" */

/**
 * @typedef {object} Tile A card, and what depends on the rest of the board.
 * @property {Card} card
 * @property {boolean} asking whether a request for help names its lease
 * @property {Label} heading
 * @property {[string, Label][]} lines each an icon's name and a text
 * @property {(card: Card) => void} watch
 */

const thumbnailPause = 2000;
/** With more leases than this, the cards are smaller. */
const crowd = 12;

/** @param {Card} card */
export function titleOf(card) {
  if (card.lease) return card.name || card.tag || card.profile || `Lease ${card.lease}`;
  if (card.surface) return card.profile || (card.spare && card.state === "ready" ? "Spare browser" : "Browser");
  return `Slot ${card.slot}`;
}

let headings = labelsOf([], titleShape);

/**
 * Returns a card's title, shortened so that it differs from those of the other cards.
 * @param {Card} card
 */
export const headingOf = (card) => headings(titleOf(card));

/** @param {Card} card */
const stateOf = (card) => (card.state !== "ready" ? card.state : card.retained ? "retained" : "idle");

/** @param {Card} card */
export const hasScreen = (card) => Boolean(card.desktop || card.surface || card.parked) && card.state !== "starting" && card.state !== "stopping";

/**
 * Returns what a card's thumbnail shows, or "" if it has none. A parked browser has no picture.
 * @param {Card} card
 */
function filmOf(card) {
  if (card.parked) return card.desktop ? `desktop-${card.lease}` : "";
  return hasScreen(card) ? card.id : "";
}

/**
 * Lists where a lease was taken, each as an icon's name and a text.
 * @param {Card} card
 */
export const originOf = (card) => [["folder", card.folder ?? ""], ["branch", card.branch ?? ""]].filter(([, text]) => text);

/** @param {[string, Label]} line an icon's name and a text */
function lineOf([name, label]) {
  const spoken = { folder: "Folder", branch: "Branch", tag: "Tag" }[name];
  return h("p", { className: name }, h("i", spoken ? { role: "img", ariaLabel: spoken } : {}, icon(name)), drawLabel(label));
}

/** @param {Card} card */
function blankOf(card) {
  if (card.parked && !card.desktop) return [icon("browser"), card.queued ? "Parked, and waiting in the queue" : "Parked until it is next used"];
  return card.desktop || card.surface ? [icon(card.surface ? "browser" : "desktop")] : [icon("plug"), "No screen"];
}

/**
 * Lists a card's resources, each as an icon's name and a text.
 * @param {Card} card
 */
export function partsOf(card) {
  const parts = [];
  if (card.surface || card.parked) {
    const whose = card.lease ? card.profile || "throwaway" : "";
    parts.push(["browser", [whose, card.surface, card.engine && "Firefox", card.parked ? "parked" : card.onDemand && "on demand", card.headless && "headless", card.lease && card.retained && "retained"].filter(Boolean).join(" · ")]);
  }
  if (card.desktop) parts.push(["desktop", [card.desktop, card.kind ?? card.display].filter(Boolean).join(" · ")]);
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
 * Returns the label of a card's button and, if pressing it can lose anything, the question and the warning to confirm first.
 * @param {Card} card
 */
function endingOf(card) {
  const quoted = `“\u2068${titleOf(card)}\u2069”`; // isolated, so that a right-to-left title does not reorder the sentence
  if (card.lease) {
    return ["End", `End lease ${card.lease}?`, `${quoted} loses what it has leased. If offstage run started it, its command is ended too.`];
  }
  if (card.state === "dirty") {
    return ["Clear", `Clear slot ${card.slot}?`, "The programs that still have windows there are disconnected, and lose any unsaved work."];
  }
  return card.retained ? ["Stop", "Stop this retained browser?", `The logins of ${quoted} that live only in its process are lost.`] : ["Stop"];
}

class CardView {
  /** @param {Tile} tile */
  constructor({ card, watch }) {
    this.card = card;
    this.film = "";
    /** Why the last picture could not be had, or "". */
    this.failure = "";
    /** What has the focus in its place, once it has gone. @type {HTMLElement | undefined} */
    this.heir = undefined;
    this.image = h("img", { alt: "" });
    this.blank = h("span", { className: "blank" });
    this.invite = h("span", { className: "invite" });
    this.screen = h("button", { className: "screen" }, this.blank, this.image, this.invite);
    this.heading = h("h3", {});
    this.status = h("p", { className: "status" });
    this.lines = h("div", { className: "lines" });
    this.outlook = h("p", {});
    this.button = h("button", { className: "end", onclick: () => this.end() });
    this.element = h("li", { className: "card", id: card.id, tabIndex: -1 },
      this.screen, h("div", { className: "text" }, this.heading, this.status, this.lines), h("footer", {}, this.outlook, this.button));
    this.element.onclick = ({ target }) => {
      if (target !== this.button && hasScreen(this.card) && (this.screen.contains(/** @type {Node} */ (target)) || getSelection()?.isCollapsed)) watch(this.card);
    };
    this.image.onload = () => this.showPicture(true);
    this.image.addEventListener("fail", (event) => this.showPicture(false, /** @type {CustomEvent<Error>} */ (event).detail.message));
  }

  /** @param {boolean} shown */
  showPicture(shown, failure = "") {
    this.failure = failure;
    this.screen.classList.toggle("shown", shown);
    this.drawBlank();
  }

  drawBlank() {
    redraw(this.blank, [this.film, this.card.queued, this.failure], () => [...blankOf(this.card), this.failure]);
  }

  /** @param {Tile} tile */
  update({ card, asking, heading, lines }) {
    const title = titleOf(card), [verb] = endingOf(card), state = stateOf(card), visible = hasScreen(card), film = filmOf(card);
    this.card = card;
    if (film !== this.film) {
      this.film = film;
      letGo(this.image);
      this.showPicture(false);
      if (film) keepFresh(this.image, film, thumbnailPause);
    }
    // A button that is hidden or disabled would drop the focus.
    if (!visible && (document.activeElement === this.screen || (!card.lease && document.activeElement === this.button))) this.element.focus({ preventScroll: true });
    setText(this.invite, film ? "Watch" : "Wake");
    this.screen.disabled = !visible;
    this.screen.ariaLabel = visible ? `${this.invite.textContent} ${title}` : `${title} has no screen`;
    setText(this.button, verb);
    this.button.ariaLabel = `${verb} ${title}`;
    this.button.hidden = !card.lease && !visible;
    this.drawBlank();
    redraw(this.heading, heading, () => [drawLabel(heading)]);
    redraw(this.status, [state, card.parked, asking], () => [
      h("span", { className: `badge ${state}` }, card.lease ? `Lease ${card.lease}` : state),
      !!card.parked && h("span", { className: "badge parked" }, "Parked"),
      asking && h("span", { className: "badge asking" }, "Needs help"),
      !!card.taken && timer("since", card.taken),
    ]);
    redraw(this.lines, lines, () => lines.map(lineOf));
    redraw(this.outlook, card, () => outlookOf(card));
  }

  async end() {
    if (this.element.classList.contains("ending")) return;
    const [verb, question, warning] = endingOf(this.card);
    const confirmed = !question || (await ask(question, warning, verb));
    // If the card went while the question was open, its slot may have another lease's windows by now.
    if (this.heir) return (this.heir.isConnected ? this.heir : $("main")).focus({ preventScroll: true });
    if (!confirmed) return;
    this.element.classList.add("ending");
    await call(`end/${this.card.id}`, { method: "POST" }).catch(complain);
    this.element.classList.remove("ending");
  }

  dispose() {
    this.heir = heirOf(this.element);
    letGo(this.image);
  }
}

const sections = ["#leased", "#unleased"].map((selector) => ({
  selector,
  list: new List($(`${selector} .cards`), (/** @type {Tile} */ tile) => tile.card.id, (tile) => new CardView(tile)),
}));

/** Hides the cards that the search does not find. It goes by their whole text, which includes the parts that are cut. */
function filterCards() {
  let found = 0;
  for (const { selector, list } of sections) {
    const views = [...list.views.values()];
    for (const { element, heading, status, lines, card } of views) {
      const parts = [heading, ...status.querySelectorAll(".badge"), ...lines.children];
      element.hidden = !matchesSearch([...parts.map((part) => part.textContent), card.holder].join(" "));
    }
    const shown = views.filter(({ element }) => !element.hidden).length;
    $(selector).hidden = shown === 0;
    setText($(`${selector} .count`), isSearching() ? `${shown} of ${views.length}` : String(shown));
    found += shown;
  }
  $("#search").hidden = found < 2 && !isSearching() && !$("#search").contains(document.activeElement);
  $("#empty").hidden = found > 0 || isSearching();
  setText($("#unfound"), found === 0 && isSearching() ? "No card has all of those words." : "");
}
onSearch(filterCards);

/**
 * Scrolls to a card and focuses it, even if the search has hidden it.
 * @param {string} id
 */
export function reveal(id) {
  const element = document.getElementById(id);
  if (element?.hidden) clearSearch();
  element?.focus();
}

/**
 * @param {State} state
 * @param {(card: Card) => void} watch
 */
export function showCards({ cards, asks }, watch) {
  const asking = new Set(asks.flatMap(({ leases }) => leases));
  const texts = cards.map((card) => [["tag", card.name && card.tag !== card.name ? card.tag ?? "" : ""], ...originOf(card), ...partsOf(card)].filter(([, text]) => text));
  headings = labelsOf(cards.map(titleOf), titleShape);
  const kinds = new Map([...Map.groupBy(texts.flat(), ([name]) => name)].map(([name, all]) =>
    [name, labelsOf(all.map(([, text]) => text), name === "folder" ? pathShape : titleShape)]));
  /** @type {Tile[]} */
  const tiles = cards.map((card, i) => ({
    card, watch, asking: asking.has(card.lease ?? 0), heading: headingOf(card),
    lines: texts[i].map(([name, text]) => [name, kinds.get(name)?.(text) ?? []]),
  }));
  const leased = tiles.filter(({ card }) => card.lease);
  sections[0].list.show(leased);
  sections[1].list.show(tiles.filter(({ card }) => !card.lease));
  filterCards();
  $("main").classList.toggle("crowded", leased.length > crowd);
}
