import assert from "node:assert/strict";
import { test } from "node:test";
import { connectBroker } from "@offstage-dev/client";
import { WINDOWS, connect, enter, freeze, script, until } from "./world.js";

test("a frozen broker fails what waits for it, and keeps its leases", { skip: WINDOWS }, async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const broker = await connect(t);
  const { pid } = broker.hello;
  const kept = await broker.lease({ desktop: false });
  const frozen = { code: "no-answer", message: new RegExp(`\\(pid ${pid}\\).*stop --force`) };
  const queued = broker.lease({ desktop: false, wait: true });
  await freeze(pid);
  try {
    await Promise.all([queued, broker.status(), connectBroker()].map((request) => assert.rejects(request, frozen)));
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await until("the request to be withdrawn", async () => (await broker.status()).waiting === 0);
  await broker.release(kept.lease);
});

test("waits keep their order across a restart, with the slot free", { skip: WINDOWS }, async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const broker = await connect(t);
  await broker.lease({ desktop: false });
  const waiters = [];
  for (const count of [1, 2, 3]) {
    waiters.push(script(t, `const { lease, release } = await offstage.leaseSlot({ desktop: false }); console.log(lease); await release();`));
    await until("the wait", async () => (await broker.status()).waiting === count);
  }
  await freeze(Number(waiters[0].child.pid));
  try {
    await broker.request({ op: "restart" }).catch(() => {}); // the reply may be cut off
    const next = await connect(t);
    await until("the others to return", async () => (await next.status()).connections.filter(({ client }) => client).length >= 2);
  } finally {
    waiters[0].child.kill("SIGCONT");
  }
  const leases = await Promise.all(waiters.map(async ({ line }) => Number(await line())));
  assert.deepEqual(leases, leases.toSorted((a, b) => a - b));
});
