// Draws the panels around the cards: the meters, the queue and the profiles.
import { reveal } from "./cards.js";
import { timer } from "./clock.js";
import { $, h, redraw, setText } from "./dom.js";
import { drawLabel, labelsOf, titleShape } from "./labels.js";
import { List, rowsOf } from "./list.js";

/** @import { Profile, State, Usage, Waiter } from "./broker.js" */
/** @import { Label } from "./labels.js" */

/** The maximum number of blocking leases, and of dirty slots, that are listed for a queued request. */
const namedBlockers = 4;
/** The maximum number of segments in a meter. */
const marks = 16;

/**
 * @param {string} name
 * @param {Usage} usage
 * @param {string} aside the label for resources that are in use but not leased
 */
function meter(name, usage, aside) {
  const count = Math.min(usage.limit, marks);
  const leased = Math.ceil((usage.leased * count) / usage.limit), taken = Math.ceil(((usage.leased + usage.aside) * count) / usage.limit);
  return h("div", { className: "meter", title: `${usage.leased} leased, ${usage.aside} ${aside}` },
    h("p", {}, `${name} `, h("b", {}, String(usage.leased + usage.aside)), ` of ${usage.limit}`, aside === "dirty" && usage.aside > 0 && `, ${usage.aside} dirty`),
    h("div", {}, ...Array.from({ length: count }, (_, i) => h("i", { className: i < leased ? "leased" : i < taken ? aside : "" }))));
}

/**
 * @param {"lease" | "slot"} kind
 * @param {number} number
 */
const linkTo = (kind, number) => h("button", { className: "link", onclick: () => reveal(`${kind}-${number}`) }, `${kind} ${number}`);

/**
 * @param {"lease" | "slot"} kind
 * @param {number[]} numbers
 */
const linksTo = (kind, numbers) => [
  ...numbers.slice(0, namedBlockers).flatMap((number, i) => [i > 0 && ", ", linkTo(kind, number)]),
  numbers.length > namedBlockers && " and others",
];

/** @param {Waiter & { label: Label, profileLabel: Label }} waiter */
function waiterRow({ label, profileLabel, asked, priority, lacks, leases, dirty = [] }) {
  const wants = lacks.flatMap((what, i) => [i > 0 && " and ", ...(what === "profile" ? ["profile ", drawLabel(profileLabel)] : [what === "cap" ? "one of its user's own browsers" : `a ${what}`])]);
  return [
    h("p", {}, h("b", {}, drawLabel(label)), h("span", {}, priority === "background" && "background · ", timer("since", asked))),
    h("p", { className: "why" },
      "Waits for ", lacks.length === 0 && "its turn", ...wants, leases.length > 0 && ", held by ", ...linksTo("lease", [...new Set(leases)]),
      ...(dirty.length > 0 ? ["; ", ...linksTo("slot", dirty), dirty.length > 1 ? " are dirty" : " is dirty"] : [])),
  ];
}

/** @param {{ id: string, label: Label, lease?: number, state: string, lastUsed: number }} profile */
function profileRow({ label, lease, state, lastUsed }) {
  const use = lease ? [linkTo("lease", lease)] : state ? [state] : lastUsed ? ["used ", timer("since", lastUsed), " ago"] : ["stopped"];
  return [h("p", {}, h("b", {}, drawLabel(label)), h("span", {}, ...use))];
}

const queueRows = new List($("#queue .rows"), ({ asked, client }) => `${asked} ${client}`, rowsOf(waiterRow));
const profileRows = new List($("#profiles .rows"), ({ id }) => id, rowsOf(profileRow));

/** @param {State} state */
function showQueue({ waiting, waiters, othersWaiting }) {
  /** @param {Waiter} waiter */
  const titleOf = ({ tag, client }) => tag || (client ? `pid ${client}` : "A request");
  const titles = labelsOf(waiters.map(titleOf), titleShape), names = labelsOf(waiters.map(({ profile }) => profile), titleShape);
  $("#queue").classList.toggle("busy", waiting > 0);
  const own = waiting > waiters.length ? `the first ${waiters.length} of ${waiting}` : waiting;
  setText($("#queue .count"), othersWaiting ? `${own} of yours, ${othersWaiting} of other users'` : String(own || ""));
  $("#queue .rows").dataset.empty = othersWaiting ? "Nothing of yours is waiting." : "Nobody is waiting.";
  queueRows.show(waiters.map((waiter) => ({ ...waiter, label: titles(titleOf(waiter)), profileLabel: names(waiter.profile) })));
}

/** @param {State} state */
function showProfiles({ profiles, cards }) {
  const users = new Map(cards.filter((card) => card.profileId && !card.parked).map((card) => [card.profileId ?? "", card]));
  // Some allocators cannot list their profiles, so add the profiles that are in use.
  /** @type {Map<string, Profile>} */
  const known = new Map([...users].map(([id, card]) => [id, { id, name: card.profile ?? "", lastUsed: 0 }]));
  for (const profile of profiles) known.set(profile.id, profile);
  const all = [...known.values()].sort((a, b) => a.name.localeCompare(b.name, [], { numeric: true }) || a.id.localeCompare(b.id));
  const labels = labelsOf(all.map(({ name }) => name), titleShape);
  setText($("#profiles .count"), String(all.length || ""));
  profileRows.show(all.map(({ id, name, lastUsed }) => {
    const card = users.get(id), state = card?.retained ? "retained" : (card?.state.replace("ready", "warm") ?? "");
    return { id, label: labels(name), lease: card?.lease, state, lastUsed: card ? 0 : lastUsed };
  }));
}

/** @param {boolean} local whether the broker lends to its own machine */
function examples(local) {
  const all = local
    ? [["offstage run -- npm test", "a private desktop"], ["offstage run --browser -- node scrape.js", "a warm browser"]]
    : [[`offstage run --url ${location.origin} --browser -- node scrape.js`, "a warm browser"]];
  return all.map(([command, gives]) => h("pre", {}, h("code", {}, command), h("span", {}, gives)));
}

/** @param {State} state */
export function showPanels(state) {
  const { slots, browsers, broker } = state;
  redraw($("#meters"), [slots, browsers], () => [slots.limit > 0 && meter("Slots", slots, "dirty"), browsers.limit > 0 && meter("Browsers", browsers, "idle")]);
  redraw($("#examples"), slots.limit, () => examples(slots.limit > 0));
  showQueue(state);
  showProfiles(state);
  setText($("#about"), `offstage ${broker.version.replace(/^.*offstage\./, "")}${broker.pid ? ` · pid ${broker.pid}` : ""}`);
}
