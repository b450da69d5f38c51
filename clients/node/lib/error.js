/** @import * as api from "../types/index.js" */

/** @implements {api.BrokerError} */
export class BrokerError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {ErrorOptions} [options]
   */
  constructor(code, message, options) {
    super(message, options);
    this.name = "BrokerError";
    this.code = code;
  }
}

/** The loss of a connection to a broker that had said it was stopping for good. */
export class Stopped extends BrokerError {}

/**
 * Says whether an error, the system's or the broker's, has one of some codes.
 * @param {unknown} error
 * @param {...(string | number)} codes
 */
export function hasCode(error, ...codes) {
  return codes.includes(Object(error).code);
}
