import { describeHolder, holderIsAlive } from "../ledger/holder.ts";
import { readLock } from "../ledger/lock.ts";
import { placeOfPart } from "../ledger/storage.ts";
import { type Check, ok, warning } from "./check.ts";
import { token } from "./token.ts";

export const lock: Check = {
  id: "lock",
  title: "Lock",
  after: token,
  async run(context) {
    const id = context.ledgerId;
    const state = await readLock((await context.cluster()).client, placeOfPart(id, "lock"));
    if (!state) return ok("Free.");
    const holder = describeHolder(state.items);
    if (holderIsAlive(state.items) === false) return ok(`Left by ${holder}, which has ended. The next run takes it.`);
    return warning(
      "locked",
      `Held by ${holder}.`,
      "Wait for that run. If it is gone, the lock lapses by itself; `hlx unlock` frees it now.",
    );
  },
};
