import { isRecord } from "../../core/data.ts";
import { formatExactDuration, readDuration } from "../../core/duration.ts";
import type { ApplyContext } from "../../engine/context.ts";
import type { Loader } from "../../folder/desired.ts";
import type { Fields } from "../../folder/fields.ts";
import type { AclAuthMethod } from "../../nomad/api/acl.ts";
import { deleteAuthMethod, listAuthMethods, putAuthMethod, readAuthMethod } from "../../nomad/api/auth-methods.ts";
import type { Client } from "../../nomad/client.ts";
import type { Feature } from "../../nomad/versions.ts";
import { type KindDefinition, MANAGEMENT_ONLY } from "../definition.ts";
import { listAsManager, readBlocks } from "../shared/acl.ts";
import { checkName } from "../shared/common.ts";
import { hiddenDiff, valueDiff } from "../shared/diff.ts";
import { listingOf, plainSync } from "../shared/plain.ts";

export type AuthMethodSpec = Omit<AclAuthMethod, "ModifyIndex">;

/** For each key of a block: its name in the API, and its type or the schema of its nested block. */
type Schema = {
  [key: string]: [apiName: string, type: "string" | "strings" | "boolean" | "duration" | "stringMap" | Schema];
};

const PRIVATE_KEY: Schema = {
  pem_key: ["PemKey", "string"],
  pem_key_file: ["PemKeyFile", "string"],
  pem_cert: ["PemCert", "string"],
  pem_cert_file: ["PemCertFile", "string"],
  key_id: ["KeyID", "string"],
  key_id_header: ["KeyIDHeader", "string"],
};
const CLIENT_ASSERTION: Schema = {
  audience: ["Audience", "strings"],
  key_source: ["KeySource", "string"],
  key_algorithm: ["KeyAlgorithm", "string"],
  extra_headers: ["ExtraHeaders", "stringMap"],
  private_key: ["PrivateKey", PRIVATE_KEY],
};
const CONFIG: Schema = {
  jwt_validation_pub_keys: ["JWTValidationPubKeys", "strings"],
  jwks_url: ["JWKSURL", "string"],
  jwks_ca_cert: ["JWKSCACert", "string"],
  oidc_discovery_url: ["OIDCDiscoveryURL", "string"],
  oidc_client_id: ["OIDCClientID", "string"],
  oidc_client_secret: ["OIDCClientSecret", "string"],
  oidc_client_assertion: ["OIDCClientAssertion", CLIENT_ASSERTION],
  oidc_enable_pkce: ["OIDCEnablePKCE", "boolean"],
  oidc_disable_user_info: ["OIDCDisableUserInfo", "boolean"],
  oidc_scopes: ["OIDCScopes", "strings"],
  bound_audiences: ["BoundAudiences", "strings"],
  bound_issuer: ["BoundIssuer", "strings"],
  allowed_redirect_uris: ["AllowedRedirectURIs", "strings"],
  discovery_ca_pem: ["DiscoveryCaPem", "strings"],
  signing_algs: ["SigningAlgs", "strings"],
  expiration_leeway: ["ExpirationLeeway", "duration"],
  not_before_leeway: ["NotBeforeLeeway", "duration"],
  clock_skew_leeway: ["ClockSkewLeeway", "duration"],
  claim_mappings: ["ClaimMappings", "stringMap"],
  list_claim_mappings: ["ListClaimMappings", "stringMap"],
  verbose_logging: ["VerboseLogging", "boolean"],
};
/** Newer versions of Nomad read these back as "redacted". */
const REDACTED = ["OIDCClientSecret", "PemKey"];
/** Nomad chooses these when a client assertion leaves them out. */
const SERVER_DEFAULTED = ["Audience", "KeyAlgorithm", "KeyIDHeader"];
/** An older Nomad drops these without a word, and every plan would then show them again. */
const NEWER_KEYS: Record<string, Feature> = {
  token_name_format: "auth-token-name-format",
  oidc_disable_user_info: "oidc-disable-user-info",
  verbose_logging: "auth-verbose-logging",
  oidc_enable_pkce: "oidc-pkce",
  oidc_client_assertion: "oidc-client-assertion",
};
const DEFAULT_NAME_FORMAT = "${auth_method_type}-${auth_method_name}";

function decode(fields: Fields, schema: Schema): Record<string, unknown> {
  const read = (key: string, type: Schema[string][1]): unknown => {
    if (type === "duration") return `${fields.duration(key) ?? 0}ms`;
    if (typeof type === "string") return fields[type](key);
    const block = fields.block(key);
    return block && decode(block, type);
  };
  return Object.fromEntries(Object.entries(schema).map(([key, [apiName, type]]) => [apiName, read(key, type)]));
}

/** `1h` and `1h0m0s` are one duration. */
function durationText(value: unknown): string | undefined {
  const ms = readDuration(value);
  return ms ? formatExactDuration(ms) : undefined;
}

/** A config in the form that is compared. `wanted` is the same block of the file, which says what was left to Nomad. */
function configView(config: unknown, wanted: unknown, schema: Schema): unknown {
  if (!isRecord(config)) return undefined;
  const entries = Object.entries(schema).map(([key, [apiName, type]]) => {
    const [value, asked] = [config[apiName], isRecord(wanted) ? wanted[apiName] : undefined];
    if (SERVER_DEFAULTED.includes(apiName) && asked === undefined) return [key, undefined];
    if (REDACTED.includes(apiName)) return [key, value && "set"];
    if (type === "duration") return [key, durationText(value)];
    const isBlock = typeof type !== "string";
    return [key, isBlock ? configView(value, asked, type) : value];
  });
  return Object.fromEntries(entries);
}

function view(method: AuthMethodSpec, spec: AuthMethodSpec = method): unknown {
  return {
    type: method.Type,
    token_locality: method.TokenLocality,
    token_name_format: method.TokenNameFormat !== DEFAULT_NAME_FORMAT && method.TokenNameFormat,
    max_token_ttl: durationText(method.MaxTokenTTL),
    default: method.Default,
    config: configView(method.Config, spec.Config, CONFIG),
  };
}

/** The other method that is the default now, if this run purges it or its file says that it is not. */
async function outgoingDefault(
  client: Client,
  name: string,
  context: ApplyContext,
): Promise<AclAuthMethod | undefined> {
  const current = (await listAuthMethods(client)).find((method) => method.Default && method.Name !== name);
  const address = `acl_auth_method/${current?.Name}`;
  const spec = context.objects.get(address)?.spec as AuthMethodSpec | undefined;
  const stepsDown = spec?.Default === false && context.planned(address) !== undefined;
  return context.toPurge.has(address) || stepsDown ? current : undefined;
}

const loader: Loader<AuthMethodSpec> = {
  files: /\.hcl$/i,
  sharesFiles: true,

  identify: (source, context) =>
    readBlocks("acl_auth_method", source, context, (fields, Name) => {
      checkName("an auth method", Name, fields.tree.line);
      for (const key of ["type", "max_token_ttl", "config"]) if (!fields.has(key)) fields.fault(`${key} is required.`);
      const config = fields.block("config");
      const spec: AuthMethodSpec = {
        Name,
        Type: fields.oneOf("type", ["OIDC", "JWT"]) ?? "",
        TokenLocality: fields.oneOf("token_locality", ["local", "global"]) ?? "local",
        // Left empty in an update, the old format would stay.
        TokenNameFormat: fields.string("token_name_format") ?? DEFAULT_NAME_FORMAT,
        MaxTokenTTL: `${fields.duration("max_token_ttl") ?? 0}ms`,
        Default: fields.boolean("default") ?? false,
        Config: config ? decode(config, CONFIG) : null,
      };
      return { spec, dependencies: [] };
    }),
};

const sync = plainSync<AuthMethodSpec, AclAuthMethod>({
  list: (cluster) =>
    listAsManager(cluster, async () => {
      await cluster.requireSupport("auth-methods");
      return listingOf("acl_auth_method", await listAuthMethods(cluster.client), ({ Name }) => Name);
    }),

  read: readAuthMethod,
  wanted: (spec) => view(spec),
  found: view,
  asSpec: (stored) => (JSON.stringify(stored.Config).includes('"redacted"') ? undefined : stored),

  diff(spec, stored, context) {
    const address = `acl_auth_method/${spec.Name}`;
    const diff = valueDiff(stored && view(stored, spec), view(spec), context.folder.masker);
    const entry = context.recorded(address);
    // A secret cannot be read back, so it is sent again unless both sides are as last applied.
    const isAsApplied = entry?.digest === context.objects.get(address)?.digest && entry?.index === stored?.ModifyIndex;
    const hasSecret = REDACTED.some((name) => JSON.stringify(spec.Config).includes(`"${name}":`));
    return diff.length === 0 && hasSecret && !isAsApplied ? [hiddenDiff(["config", "secret"], "", "")] : diff;
  },

  async refusal(spec, _stored, { cluster, folder }) {
    const used = new Set(valueDiff(undefined, view(spec), folder.masker).flatMap(({ path }) => path.slice(0, 2)));
    for (const [key, feature] of Object.entries(NEWER_KEYS)) if (used.has(key)) await cluster.requireSupport(feature);
    return undefined;
  },

  // Making another method the default, in the same run, clears `Default` on this one.
  withoutSideEffects: (stored) => ({ ...stored, Default: false }),

  async put(client, spec, stored, context) {
    const outgoing = spec.Default ? await outgoingDefault(client, spec.Name, context) : undefined;
    if (!outgoing) return putAuthMethod(client, spec, stored !== undefined);
    // Nomad allows one default. The new method is stored first, so that the old one stays if Nomad refuses it.
    await putAuthMethod(client, { ...spec, Default: false }, stored !== undefined);
    await putAuthMethod(client, { Name: outgoing.Name, Default: false }, true);
    return putAuthMethod(client, spec, true);
  },
  // No login has this claim, so mapping it changes nothing.
  interim(spec) {
    const ClaimMappings = { ...(spec.Config?.ClaimMappings as object), hlx_interim: "hlx_interim" };
    return { ...spec, Config: { ...spec.Config, ClaimMappings } };
  },
  delete: (client, { Name }) => deleteAuthMethod(client, Name),
});

export const aclAuthMethod: KindDefinition<AuthMethodSpec> = {
  name: "acl_auth_method",
  isNamespaced: false,
  needsNode: false,
  loader,
  sync,
  health: null,
  rights: MANAGEMENT_ONLY,
  importer: null,
  watchedList: null,
};
