import { HlxError } from "../core/error.ts";
import { isDenied } from "../nomad/failure.ts";
import { address } from "./address.ts";
import { type Check, failureOf, type Outcome, skipped } from "./check.ts";
import { claims } from "./claims.ts";
import { clients } from "./clients.ts";
import { type DoctorContext, Unavailable } from "./context.ts";
import { drivers } from "./drivers.ts";
import { folder } from "./folder.ts";
import { keys } from "./keys.ts";
import { leader } from "./leader.ts";
import { ledger } from "./ledger.ts";
import { lock } from "./lock.ts";
import { nfs } from "./nfs.ts";
import { plugins } from "./plugins.ts";
import { rights } from "./rights.ts";
import { ssh } from "./ssh.ts";
import { tls } from "./tls.ts";
import { token } from "./token.ts";
import { versions } from "./versions.ts";

export interface Result extends Outcome {
  check: string;
  title: string;
}

const CHECKS: Check[] = [
  folder,
  keys,
  ssh,
  address,
  tls,
  leader,
  token,
  rights,
  ledger,
  lock,
  clients,
  drivers,
  plugins,
  claims,
  versions,
  nfs,
];

/** Runs every check that can run, and yields each line as it is known. Nothing is written anywhere. */
export async function* examine(context: DoctorContext): AsyncGenerator<Result> {
  /** Why the checks that come after each of these cannot run. */
  const obstacles = new Map<Check | undefined, string>();
  try {
    for (const check of CHECKS) {
      const obstacle = obstacles.get(check.after);
      const outcomes = obstacle ? [skipped(obstacle)] : await outcomesOf(check, context);
      const stop = outcomes.find(({ status }) => status === "failed" || status === "skipped");
      if (stop) obstacles.set(check, stop.status === "failed" ? `the ${check.title} check failed.` : stop.message);
      for (const outcome of outcomes) yield { check: check.id, title: check.title, ...outcome };
    }
  } finally {
    await context.close();
  }
}

async function outcomesOf(check: Check, context: DoctorContext): Promise<Outcome[]> {
  try {
    return [await check.run(context)].flat();
  } catch (error) {
    if (error instanceof Unavailable) return [skipped(error.message)];
    if (!(error instanceof HlxError) || error.code === "cancelled") throw error;
    // A missing right is for the Rights check to report. The other checks that use the token are skipped.
    if (check.after === token && isDenied(error)) return [skipped("the token may not read this.")];
    return [failureOf(error)];
  }
}
