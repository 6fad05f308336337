import type { Delivery, DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import { readBlocks } from "../shared/acl.ts";
import { inNamespace } from "../shared/common.ts";
import { checkPath } from "../variable/file.ts";

export interface TokenSpec {
  name: string;
  type: "client" | "management";
  policies: string[];
  roles: string[];
  global: boolean;
  /** Durations are in milliseconds; 0 means never. */
  ttl: number;
  rotateAfter: number;
  grace: number;
}

const DEFAULT_GRACE_MS = 10 * 60_000;

function deliveryOf(block: Fields, name: string, context: LoadContext): Delivery {
  const [path, key] = [block.required("path"), block.required("key")];
  const namespace = block.string("namespace") || context.namespace;
  const { line } = block.tree;
  if (path) checkPath(path, block.lineOf("path"));
  return {
    from: `acl_token/${name}`,
    into: `variable/${namespace}/${path}`,
    key,
    line,
    dependencies: [inNamespace(namespace, line)],
  };
}

export function identifyTokens(source: Source, context: LoadContext): DesiredObject<TokenSpec>[] | undefined {
  return readBlocks("acl_token", source, context, (fields, name) => {
    const names = (key: string): string[] => [...new Set(fields.strings(key))].sort();
    const ttl = fields.duration("ttl") ?? 0;
    const spec: TokenSpec = {
      name,
      type: fields.oneOf("type", ["client", "management"] as const) ?? "client",
      policies: names("policies"),
      roles: names("roles"),
      global: fields.boolean("global") ?? false,
      ttl,
      rotateAfter: fields.duration("rotate_after") ?? ttl / 2,
      grace: fields.duration("grace") ?? DEFAULT_GRACE_MS,
    };
    const hasRights = spec.policies.length + spec.roles.length > 0;
    if (!/^[\w.-]{1,128}$/.test(name)) fields.fault("A token's name may hold up to 128 letters, digits and -_.");
    if (spec.type === "client" && !hasRights) fields.fault("A token needs policies or roles.");
    if (spec.type === "management" && hasRights)
      fields.fault("A management token cannot have policies or roles.", "type");
    if (ttl > 0 && (spec.rotateAfter >= ttl || spec.rotateAfter === 0)) {
      fields.fault("rotate_after must be shorter than ttl, or the token would expire while in use.", "rotate_after");
    }
    const mustExist = (kind: string, key: "policies" | "roles"): DesiredObject["dependencies"] =>
      spec[key].map((each) => ({ key: `${kind}/${each}`, mustExist: true, line: fields.lineOf(key) }));
    const deliveries = fields.blocks("deliver").map((block) => deliveryOf(block, name, context));
    return {
      spec,
      dependencies: [...mustExist("acl_policy", "policies"), ...mustExist("acl_role", "roles")],
      deliveries,
    };
  });
}
