export { Broker } from "./broker.js";
export { connectBroker } from "./connect.js";
export { BrokerError } from "./error.js";
export { leaseBrowser, leaseSlot } from "./shared.js";
