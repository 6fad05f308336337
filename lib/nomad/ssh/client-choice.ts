import { codeOf, HlxError } from "../../core/error.ts";
import { NomadError } from "../failure.ts";
import type { Access } from "./access.ts";
import { sshFailure } from "./failure.ts";
import { knownKeys } from "./known-hosts.ts";
import type { Hop } from "./route.ts";
import type { SystemSsh } from "./system/program.ts";

/** One piece of work, as each client does it. `why` says why the system's ssh was chosen. */
export interface ByClient<T> {
  builtin(): Promise<T>;
  system(ssh: SystemSsh, why: string): Promise<T>;
}

/** The failures after which the system's ssh gets a turn. A refused host key must never be among them. */
const SSH_MAY_SUCCEED = ["ssh-auth", "ssh-algorithms"];

/** Does the work with the client that `--ssh-client` and the configuration of these hops call for. */
export async function withChosenClient<T>(access: Access, hops: Hop[], work: ByClient<T>): Promise<T> {
  const { client, system } = access;
  if (client === "system") {
    if (system) return work.system(system, "--ssh-client asks for it.");
    const hint = "Install OpenSSH's client, or leave the flag out.";
    throw sshFailure("ssh-program", "--ssh-client is system, but there is no ssh on PATH.", hint);
  }
  if (client === "builtin" || !system) return work.builtin();

  const [need] = [access.keys.unreadable, ...hops.flatMap(needsOf)].filter((each) => each !== undefined);
  if (need) return work.system(system, need);
  try {
    return await work.builtin();
  } catch (first) {
    if (!(first instanceof HlxError) || !SSH_MAY_SUCCEED.includes(codeOf(first) ?? "")) throw first;
    return work.system(system, first.message).catch((second: unknown) => {
      if (!(second instanceof NomadError)) throw second;
      throw sshFailure(second.code, `${first.message}\n${second.message}`, second.hint ?? "", second.retry);
    });
  }
}

/** What this hop's configuration asks for that the built-in client would not do. */
function needsOf(hop: Hop): string[] {
  const authorities = knownKeys(hop).filter(({ marker }) => marker === "@cert-authority");
  return [
    ...hop.blockers,
    ...hop.notes,
    ...authorities.map(({ place }) => `The built-in client cannot check host certificates against ${place}.`),
  ];
}
