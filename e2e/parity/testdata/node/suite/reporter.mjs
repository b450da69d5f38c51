// Prints the tests' observations, and each test's outcome and attachments as another.
/** @import { Reporter } from "@playwright/test/reporter" */
import path from "node:path";
import { report } from "../observe.mjs";

/** @implements {Reporter} */
export default class Observer {
  /** @type {NonNullable<Reporter["onStdOut"]>} */
  onStdOut = (text) => void process.stdout.write(text);
  /** @type {NonNullable<Reporter["onStdErr"]>} */
  onStdErr = (text) => void process.stderr.write(text);
  /** @type {NonNullable<Reporter["onError"]>} */
  onError = (error) => console.error(error.stack);

  /** @type {NonNullable<Reporter["onTestEnd"]>} */
  onTestEnd = (test, result) => {
    for (const error of result.errors) console.error(error.stack);
    report(`test ${test.title}`, [result.status, ...result.attachments.map((file) => path.basename(file.path ?? file.name)).sort()].join(" "));
  };

  onEnd = () => report("finished", true);
}
