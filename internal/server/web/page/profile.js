// The dialog that keeps the logins of a lease's browser as a profile.
import { call } from "./broker.js";
import { $, ask, tell } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ ($("#naming"));
const input = /** @type {HTMLInputElement} */ ($("#naming input"));
const progress = $("#naming [role=status]");

let saving = false;

/**
 * @param {number} lease
 * @param {string} profile
 * @param {boolean} replace
 * @returns {Promise<boolean>} false if the profile exists and was left alone
 */
async function request(lease, profile, replace) {
  Object.assign(progress, { textContent: "Saving…", className: "" });
  const response = await call(`profile/lease-${lease}`, { method: "POST", body: JSON.stringify({ profile, replace }) });
  progress.textContent = "";
  return (await response.json()).saved;
}

/**
 * @param {number} lease
 * @param {string} name
 */
async function save(lease, name) {
  const confirmed = () => ask(`Replace the profile “${name}”?`, "It exists already. The logins that it has now are lost.", "Replace");
  if ((await request(lease, name, false)) || ((await confirmed()) && (await request(lease, name, true)))) {
    dialog.close();
    tell(`Saved as the profile “${name}”.`);
  }
}

/** @param {number} lease */
export function offerToSave(lease) {
  $("#naming form").onsubmit = async (event) => {
    event.preventDefault();
    if (saving) return;
    saving = true;
    await save(lease, input.value).catch((/** @type {Error} */ error) => Object.assign(progress, { textContent: error.message, className: "bad" }));
    saving = false;
  };
  if (!saving) input.value = progress.textContent = "";
  dialog.showModal();
}

$("#naming .cancel").onclick = () => saving || dialog.close();
// A save cannot be called off, so the dialog stays to show how it ends.
dialog.addEventListener("cancel", (event) => saving && event.preventDefault());
