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

/** The error for a lost connection, if the broker had announced that it was stopping rather than restarting. */
export class Stopped extends BrokerError {}

/**
 * Reports whether a system error or a broker error has one of the given codes.
 * @param {unknown} error
 * @param {...(string | number)} codes
 */
export function hasCode(error, ...codes) {
  return codes.includes(Object(error).code);
}
