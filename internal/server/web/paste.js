/**
 * Runs in a viewed tab, and sends a paste event to the element that has the focus. If that element is a frame, it is returned
 * instead. Otherwise the result is "handled" if the page has dealt with the text, "line" if the text is left for a field of one
 * line, and "other" if it is left for something else.
 * @param {string} text
 */
// eslint-disable-next-line no-unused-vars -- the broker calls it
function paste(text) {
  function focused() {
    let element = document.activeElement ?? document.documentElement;
    while (element.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
    return element;
  }
  const target = focused();
  if ("contentWindow" in target) return target;
  const value = () => ("value" in target ? target.value : ""), before = value();
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const allowed = target.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true }));
  // Some code fields fill their boxes without cancelling the event.
  if (!allowed || value() !== before) return "handled";
  const field = focused();
  return field instanceof HTMLInputElement && field.matches(":read-write") ? "line" : "other";
}
