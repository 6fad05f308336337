import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { CONFIG_FILE, type EnvTarget } from "../folder/config.ts";
import { parseLedgerPath, prefixOf } from "../ledger/storage.ts";
import { listVariablesUnder } from "../nomad/api/variables.ts";
import { variableInUse } from "../nomad/env-settings.ts";
import { isSameAddress } from "../nomad/settings.ts";
import type { Session } from "./session.ts";

/** A variable of the environment that sends the run elsewhere than the chosen env says. */
interface Override {
  variable: string;
  setting: "address" | "region";
  value: string;
  /** Whether another env declares that very place. */
  leadsTo(other: EnvTarget): boolean;
}

/**
 * Refuses a run with --env that NOMAD_ADDR or NOMAD_REGION sends to another env's cluster.
 * Returns a warning for each other override.
 */
export async function checkEnvTarget(session: Session): Promise<Finding[]> {
  const { config } = session;
  if (config.env === undefined) return [];
  const warnings: Finding[] = [];
  for (const { variable, setting, value, leadsTo } of overridesIn(session)) {
    const own = config[setting];
    const other = config.envs.find((each) => each.name !== config.env && leadsTo(each));
    // An env that names no cluster may share one with another. That it has been applied there shows that it does.
    const isKnownToShare = other && own === undefined && (await appliedEnvs(session)).includes(config.env);
    if (other && !isKnownToShare) {
      const message = `${variable} is ${value}, the ${setting} of env "${other.name}", but this run is for env "${config.env}". Nothing was changed.`;
      const share = `If both envs do share it, give env "${config.env}" that ${setting} too.`;
      const hint = `Unset ${variable}, or pass \`--env ${other.name}\`. ${share}`;
      throw new HlxError("wrong-env", message, { file: CONFIG_FILE, hint });
    }
    if (own === undefined) continue;
    warnings.push({
      severity: "warning",
      code: "env-overridden",
      file: CONFIG_FILE,
      message: `${variable} sends this run to ${value}, but the ${setting} of env "${config.env}" is ${withoutLogin(own)}.`,
      hint: `Unset ${variable}, unless it leads to the same cluster.`,
    });
  }
  return warnings;
}

function overridesIn({ config, env, client }: Session): Override[] {
  const { address, region } = client.settings;
  const named = (variable: string): string => variableInUse(variable, env, config.env);
  const overrides: Override[] = [];
  if (env.NOMAD_ADDR && !isSameAddress(address, config.address)) {
    const leadsTo = (other: EnvTarget): boolean => isSameAddress(address, other.address);
    overrides.push({ variable: named("NOMAD_ADDR"), setting: "address", value: address, leadsTo });
  }
  if (region && region !== config.region) {
    // Separate clusters often have regions of one name, such as "global".
    const mayShareCluster = (other: EnvTarget): boolean =>
      config.region !== undefined || other.address === undefined || isSameAddress(address, other.address);
    const leadsTo = (other: EnvTarget): boolean => other.region === region && mayShareCluster(other);
    overrides.push({ variable: named("NOMAD_REGION"), setting: "region", value: region, leadsTo });
  }
  return overrides;
}

function withoutLogin(address: string): string {
  return address.replace(/\/\/[^/]*@/, "//");
}

/** The envs in which the project has a ledger on this cluster. Undefined stands for the one without --env. */
async function appliedEnvs({ client, ledgerId }: Session): Promise<(string | undefined)[]> {
  const stubs = await listVariablesUnder(client, ledgerId.namespace, prefixOf({ project: ledgerId.project }));
  return stubs.flatMap(({ Path }) => {
    const id = parseLedgerPath(Path);
    return id?.part === "head" ? [id.env] : [];
  });
}

/** For a run without --env: a warning if the project is on this cluster only under an env. */
export async function findMissingEnv(session: Session): Promise<Finding | undefined> {
  const applied = await envsInsteadOfNone(session);
  if (!applied?.length) return undefined;
  return envMissing(`Project ${session.config.project} has been applied to this cluster only with --env.`, applied);
}

/** The same for a command that works on the ledger, which also misleads if the envs are on other clusters. */
export async function findMissingLedger(session: Session): Promise<Finding | undefined> {
  const applied = await envsInsteadOfNone(session);
  if (!applied) return undefined;
  const { project, envs } = session.config;
  const names = applied.length > 0 ? applied : envs.map(({ name }) => name);
  return envMissing(`Project ${project} has not been applied to this cluster without --env.`, names);
}

/** The envs that were applied here. Undefined unless the run has no env, others exist, and its own ledger does not. */
async function envsInsteadOfNone(session: Session): Promise<string[] | undefined> {
  const { env, envs } = session.config;
  if (env !== undefined || envs.length === 0) return undefined;
  const applied = await appliedEnvs(session);
  return applied.includes(undefined) ? undefined : applied.filter((name) => name !== undefined);
}

function envMissing(message: string, names: string[]): Finding {
  return { severity: "warning", code: "env-missing", message, hint: `For an env, ${passEnv(names)}.` };
}

/** A run that has no address without --env goes to Nomad's default one, where usually nothing answers. */
export function withEnvHint(error: unknown, { config, env }: Session): unknown {
  if (!(error instanceof HlxError) || error.code !== "unreachable") return error;
  if (config.env !== undefined || config.address !== undefined || env.NOMAD_ADDR) return error;
  const names = config.envs.filter(({ address }) => address !== undefined).map(({ name }) => name);
  if (names.length === 0) return error;
  const hint = `Only the envs in ${CONFIG_FILE} have an address: ${passEnv(names)}.`;
  return new HlxError(error.code, error.message, { hint, cause: error });
}

function passEnv(names: string[]): string {
  return `pass ${names.map((name) => `\`--env ${name}\``).join(" or ")}`;
}
