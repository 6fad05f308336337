import type { Finding } from "../core/finding.ts";
import { count, listOf } from "../core/words.ts";
import { readSuspensions } from "../ledger/suspensions.ts";
import { checkEnvTarget, findMissingEnv } from "../project/envs.ts";
import { type Check, ok, warning } from "./check.ts";
import type { DoctorContext } from "./context.ts";
import { token } from "./token.ts";

export const ledger: Check = {
  id: "ledger",
  title: "Ledger",
  after: token,
  async run(context) {
    const { exists, size, prefix } = await context.ledger();
    const suspended = (await readSuspensions((await context.cluster()).client, context.ledgerId)).map(
      ({ glob }) => glob,
    );
    const doubts = (await envDoubts(context)).map(({ code, message, hint }) => warning(code, message, hint));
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

async function envDoubts(context: DoctorContext): Promise<Finding[]> {
  const { config, flags, env, ledgerId } = context;
  if (!config) return [];
  const session = { config, client: (await context.cluster()).client, flags, env, ledgerId };
  const missing = await findMissingEnv(session);
  return missing ? [missing] : checkEnvTarget(session);
}
