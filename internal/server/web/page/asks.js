// Requests for help: their list at the top of the page, and the one that the viewer shows.
import { call } from "./broker.js";
import { hasScreen, headingOf, originOf, titleOf } from "./cards.js";
import { timer } from "./clock.js";
import { $, complain, h, redraw, setText } from "./dom.js";
import { drawLabel } from "./labels.js";
import { List } from "./list.js";

/** @import { Ask, Card, State } from "./broker.js" */
/** @typedef {(card: Card, ask: number) => void} TakeOver */
/** @typedef {{ ask: Ask, cards: Card[], takeOver: TakeOver }} Entry A request, and the cards of its leases. */

/** The broker's limit on the length of a reply. */
const longestReply = 2000;

/** The message of a request for help, and the form that answers it. */
export class AskView {
  /**
   * @param {Ask} ask
   * @param {() => void} answered is called once the broker has taken the answer
   */
  constructor(ask, answered = () => {}) {
    this.id = ask.id;
    this.answered = answered;
    this.sending = false;
    this.message = h("p", { className: "message", tabIndex: 0 }, ask.message);
    this.reply = h("input", { ariaLabel: "Reply", placeholder: "Reply (optional)", maxLength: longestReply, autocomplete: "off", spellcheck: false });
    this.form = h("form", { className: "answer", ariaLabel: `Answer request ${ask.id}` },
      this.reply,
      h("button", { className: "done" }, "Done"),
      h("button", { className: "decline", type: "button", onclick: () => this.answer(true) }, "Decline"));
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.answer(false);
    };
  }

  /** @param {boolean} declined */
  async answer(declined) {
    if (this.sending) return;
    this.sending = true;
    await call(`answer/${this.id}`, { method: "POST", body: JSON.stringify({ declined, reply: this.reply.value }) }).then(this.answered, (error) => {
      this.sending = false; // only a failed answer can be sent again
      complain(error);
    });
  }
}

/** A request for help in the list, with the leases that it names. */
class AskRow extends AskView {
  /** @param {Ask} ask */
  constructor(ask) {
    super(ask);
    this.leases = h("ul", { className: "subjects" });
    const facts = h("p", { className: "facts" },
      `Request ${ask.id}`, !!ask.client && ` from pid ${ask.client}`, ", ", timer("since", ask.asked), " ago",
      !!ask.expires && h("span", {}, " · ", timer("until", ask.expires), " left"));
    this.element = h("li", { className: "ask", id: `ask-${ask.id}` }, h("div", {}, this.message, facts), this.leases, this.form);
  }

  /** @param {Entry} entry */
  update({ cards, takeOver }) {
    this.cards = cards;
    const rows = cards.map((card) => ({ lease: card.lease, title: titleOf(card), label: headingOf(card), origin: originOf(card), visible: hasScreen(card) }));
    redraw(this.leases, rows, () => rows.map(({ lease, title, label, origin, visible }, i) => h("li", {},
      h("div", {}, h("b", {}, drawLabel(label)), h("span", {}, [`Lease ${lease}`, ...origin.map(([, text]) => text)].join(" · "))),
      visible && h("button", { className: "primary", ariaLabel: `Take over ${title}, lease ${lease}`, onclick: () => takeOver((this.cards ?? cards)[i], this.id) }, "Take over"))));
  }
}

const list = new List($("#asks > ol"), (/** @type {Entry} */ { ask }) => String(ask.id), ({ ask }) => new AskRow(ask));

/**
 * Updates the list. Each row stays in place for as long as its request is open, so that a half-typed reply is kept.
 * @param {State} state
 * @param {TakeOver} takeOver
 */
export function showAsks({ asks, asking, cards }, takeOver) {
  list.show(asks.map((ask) => ({ ask, cards: ask.leases.flatMap((lease) => cards.filter((card) => card.lease === lease)), takeOver })));
  $("#asks").hidden = asking === 0;
  setText($("#asks .count"), asking > asks.length ? `the oldest ${asks.length} of ${asking}` : String(asking));
}

/** Returns the reply that the user has typed in the list. @param {number} id */
export const draftOf = (id) => list.views.get(String(id))?.reply.value ?? "";
