// What surrounds the cards: the meters, the queue, the profiles and the events.
import { timer } from "./clock.js";
import { $, h, redraw } from "./dom.js";

/** @import { Card, Happening, State, Usage, Waiter } from "./broker.js" */

/** How many of a waiter's blockers are named. */
const namedBlockers = 4;
/** How many marks a meter has room for. */
const marks = 16;

/**
 * @param {string} name
 * @param {Usage} usage
 * @param {string} aside the word for what is taken but not leased
 */
function meter(name, usage, aside) {
  const count = Math.min(usage.limit, marks);
  const leased = Math.ceil((usage.leased * count) / usage.limit), taken = Math.ceil(((usage.leased + usage.aside) * count) / usage.limit);
  return h("div", { className: "meter", title: `${usage.leased} leased, ${usage.aside} ${aside}` },
    h("p", {}, `${name} `, h("b", {}, String(usage.leased + usage.aside)), ` of ${usage.limit}`, aside === "dirty" && usage.aside > 0 && `, ${usage.aside} dirty`),
    h("div", {}, ...Array.from({ length: count }, (_, i) => h("i", { className: i < leased ? "leased" : i < taken ? aside : "" }))));
}

/** @param {number} lease */
const linkTo = (lease) => h("button", { className: "link", onclick: () => document.getElementById(`lease-${lease}`)?.focus() }, `lease ${lease}`);

/** @param {Waiter} waiter */
function waiterRow(waiter) {
  const lacks = waiter.lacks.map((what) => (what === "profile" ? `profile ${waiter.profile}` : `a ${what}`)).join(" and ");
  const blockers = [...new Set(waiter.blocked_by)];
  const title = waiter.tag || (waiter.client ? `pid ${waiter.client}` : "A request");
  return h("li", {},
    h("p", {}, h("b", { title }, title), waiter.priority === "background" && h("span", {}, "background")),
    h("p", { className: "why" },
      `Waits for ${lacks || "its turn"}`,
      ...blockers.slice(0, namedBlockers).flatMap((lease, i) => [i ? ", " : ", held by ", linkTo(lease)]),
      blockers.length > namedBlockers && " and others"));
}

/**
 * @param {string} name
 * @param {number} lastUsed
 * @param {Card | undefined} card the one that has it
 */
function profileRow(name, lastUsed, card) {
  /** @type {import("./dom.js").Child[]} */
  let state = lastUsed ? ["used ", timer("since", lastUsed), " ago"] : ["stopped"];
  if (card?.lease) state = [linkTo(card.lease)];
  else if (card) state = [card.retained ? "retained" : card.state.replace("ready", "warm")];
  return h("li", {}, h("p", {}, h("b", { title: name }, name), h("span", {}, ...state)));
}

/** @param {Happening} event */
function toneOf({ event, state, reason }) {
  if (event === "problem" || event === "refused" || state === "lost" || reason === "surface_failed") return "bad";
  if (event === "waiting" || event === "revoked" || state === "dirty") return "dirty";
  return event === "granted" ? "leased" : "";
}

/** @param {Happening} event */
function eventRow(event) {
  const time = new Date(event.time);
  return h("li", { className: toneOf(event) },
    h("time", { dateTime: event.time, title: time.toLocaleString() }, time.toLocaleTimeString([], { hourCycle: "h23" })),
    h("span", {}, event.message));
}

/** @param {string} text */
const aside = (text) => h("li", { className: "why" }, text);

/** @param {boolean} local whether the broker lends to its own machine */
function examples(local) {
  const all = local
    ? [["offstage run -- npm test", "a private desktop"], ["offstage run --browser -- node scrape.js", "a warm browser"]]
    : [[`offstage run --url ${location.origin} --browser -- node scrape.js`, "a warm browser"]];
  return all.map(([command, gives]) => h("pre", {}, h("code", {}, command), h("span", {}, gives)));
}

/** @param {State} state */
export function showPanels({ slots, browsers, waiting, waiters, profiles, cards, events, broker }) {
  redraw($("#meters"), [slots, browsers], () => [slots.limit > 0 && meter("Slots", slots, "dirty"), browsers.limit > 0 && meter("Browsers", browsers, "idle")]);
  redraw($("#examples"), slots.limit, () => examples(slots.limit > 0));

  $("#queue").classList.toggle("busy", waiting > 0);
  $("#queue .count").textContent = String(waiting || "");
  redraw($("#queue .rows"), [waiters, waiting], () => [
    ...waiters.map(waiterRow),
    waiting === 0 && aside("Nobody is waiting."),
    waiting > waiters.length && aside(`And ${waiting - waiters.length} more.`),
  ]);

  // Some allocators keep their profiles to themselves, and then only those in use are known.
  const used = new Map(profiles.map(({ name, lastUsed }) => [name, lastUsed]));
  const users = cards.filter((card) => card.profile);
  const names = [...new Set([...used.keys(), ...users.map((card) => card.profile ?? "")])].sort();
  $("#profiles .count").textContent = String(names.length || "");
  redraw($("#profiles .rows"), [profiles, users], () => [
    ...names.map((name) => profileRow(name, used.get(name) ?? 0, users.find((card) => card.profile === name))),
    names.length === 0 && aside("None yet. A profile keeps a browser’s logins."),
  ]);

  redraw($("#events .rows"), events, () => [...events.map(eventRow).reverse(), events.length === 0 && aside("Nothing has happened yet.")]);
  $("#about").textContent = `offstage ${broker.version.replace(/^.*offstage\./, "")} · pid ${broker.pid}`;
}
