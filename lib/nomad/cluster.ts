import { early } from "../core/concurrency.ts";
import { HlxError } from "../core/error.ts";
import type { AclToken } from "./api/acl.ts";
import { listServerVersions } from "./api/agent.ts";
import type { Client } from "./client.ts";
import { isOutage, NomadError, nomadSaid, unlessDenied } from "./failure.ts";
import { FEATURES, type Feature, oldestOf, versionSupports } from "./versions.ts";

export interface Identity {
  acls: boolean;
  /** Lists show everything: ACLs are off, or the token is a management token. Otherwise Nomad filters silently. */
  seesAll: boolean;
  /** Absent when anonymous, and for a workload identity. */
  token?: Omit<AclToken, "SecretID">;
}

/** One run's view of a cluster: its client, and answers that are fetched once. */
export class Cluster {
  readonly #answers = new Map<string, unknown>();

  constructor(readonly client: Client) {}

  once<T>(key: string, make: () => T): T {
    if (!this.#answers.has(key)) {
      const answer = make();
      this.#answers.set(key, answer instanceof Promise ? early(answer) : answer);
    }
    return this.#answers.get(key) as T;
  }

  identity(): Promise<Identity> {
    return this.once("identity", () => identify(this.client));
  }

  /** The oldest server's version, if the token may see it. */
  version(): Promise<string | undefined> {
    return this.once("version", async () => oldestOf((await unlessDenied(listServerVersions(this.client))) ?? []));
  }

  regions(): Promise<string[]> {
    return this.once("regions", () => this.client.list<string>("/v1/regions"));
  }

  /** True also when the version cannot be seen: then Nomad's own answer decides. */
  async supports(feature: Feature): Promise<boolean> {
    const version = await this.version();
    return version === undefined || versionSupports(version, feature);
  }

  async requireSupport(feature: Feature): Promise<void> {
    if (await this.supports(feature)) return;
    const { subject, since } = FEATURES[feature];
    const message = `${subject} need Nomad ${since} or later; this cluster runs ${await this.version()}.`;
    throw new HlxError("unsupported", message, { hint: "Upgrade Nomad, or leave the file out with .hlxignore." });
  }
}

/** Each Nomad version has its own answers here for "ACLs are off", "no token" and "unknown token". */
async function identify(client: Client): Promise<Identity> {
  const secret = client.settings.token?.reveal();
  const rejected = (why: string): HlxError =>
    new HlxError("bad-token", `The token in NOMAD_TOKEN ${why}.`, { hint: "Set NOMAD_TOKEN to a valid Secret ID." });
  try {
    const { SecretID: _secret, ...token } = await client.get<AclToken>("/v1/acl/token/self");
    if (token.AccessorID === "acls-disabled") return { acls: false, seesAll: true };
    if (token.AccessorID === "anonymous") return { acls: true, seesAll: false };
    if (token.ExpirationTime && Date.parse(token.ExpirationTime) < Date.now()) throw rejected("has expired");
    return { acls: true, seesAll: token.Type === "management", token };
  } catch (error) {
    if (nomadSaid(error, /ACL support disabled/)) return { acls: false, seesAll: true };
    if (!(error instanceof NomadError) || isOutage(error)) throw error;
    // These say nothing about the token, since the request never got as far as Nomad's API.
    if (error.code === "bad-reply" || error.code === "tls") throw error;
    // Only a workload identity, a JWT, has dots.
    if (secret === undefined || secret.includes(".")) return { acls: true, seesAll: false };
    if (/expired/i.test(error.said)) throw rejected("has expired");
    throw error.status === 403 || error.status === 404 || /UUID|not found/.test(error.said)
      ? rejected(`is not known to the cluster at ${client.settings.address}`)
      : error;
  }
}
