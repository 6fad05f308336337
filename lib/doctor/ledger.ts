import type { Finding } from "../core/finding.ts";
import { count, listOf } from "../core/words.ts";
import { readSuspensions } from "../ledger/suspensions.ts";
import { checkEnvTarget, findMissingEnv } from "../project/envs.ts";
import { type Check, ok, warning } from "./check.ts";
import type { Exam } from "./exam.ts";
import { token } from "./token.ts";

export const ledger: Check = {
  id: "ledger",
  title: "Ledger",
  after: token,
  async run(exam) {
    const { exists, size, prefix } = await exam.ledger();
    const suspended = (await readSuspensions((await exam.cluster()).client, exam.ledgerId)).map(({ glob }) => glob);
    const doubts = (await envDoubts(exam)).map(({ code, message, hint }) => warning(code, message, hint));
    if (!exists && doubts.length > 0) return doubts;
    const sound = ok(exists ? `${prefix} records ${count(size, "object")}.` : "None yet; the first apply makes it.");
    if (suspended.length === 0) return [sound, ...doubts];
    return [
      sound,
      ...doubts,
      warning("suspended", `Reconciling is suspended for ${listOf(suspended)}.`, "Run `hlx resume`."),
    ];
  },
};

async function envDoubts(exam: Exam): Promise<Finding[]> {
  const { config, flags, env, ledgerId } = exam;
  if (!config) return [];
  const session = { config, client: (await exam.cluster()).client, flags, env, ledgerId };
  const missing = await findMissingEnv(session);
  return missing ? [missing] : checkEnvTarget(session);
}
