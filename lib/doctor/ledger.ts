import { count, listOf } from "../core/words.ts";
import { readSuspensions } from "../ledger/suspensions.ts";
import { type Check, ok, warning } from "./check.ts";
import { token } from "./token.ts";

export const ledger: Check = {
  id: "ledger",
  title: "Ledger",
  after: token,
  async run(exam) {
    const { exists, size, prefix } = await exam.ledger();
    const suspended = (await readSuspensions((await exam.cluster()).client, exam.ledgerId)).map(({ glob }) => glob);
    const sound = ok(exists ? `${prefix} records ${count(size, "object")}.` : "None yet; the first apply makes it.");
    if (suspended.length === 0) return sound;
    return [sound, warning("suspended", `Reconciling is suspended for ${listOf(suspended)}.`, "Run `hlx resume`.")];
  },
};
