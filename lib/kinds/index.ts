import { type Address, kindOf } from "../core/address.ts";
import { aclAuthMethod } from "./acl-auth-method/index.ts";
import { aclBindingRule } from "./acl-binding-rule/index.ts";
import { aclPolicy } from "./acl-policy/index.ts";
import { aclRole } from "./acl-role/index.ts";
import { aclToken } from "./acl-token/index.ts";
import { csiVolume } from "./csi-volume/index.ts";
import type { KindDefinition } from "./definition.ts";
import { hostVolume } from "./host-volume/index.ts";
import { job } from "./job/index.ts";
import { namespace } from "./namespace/index.ts";
import { nodePool } from "./node-pool/index.ts";
import { schedulerConfig } from "./scheduler-config/index.ts";
import { variable } from "./variable/index.ts";

/** Every kind, each after those that it may depend on. Files are offered to them in the reverse order. */
export const KINDS: readonly KindDefinition[] = [
  namespace,
  schedulerConfig,
  nodePool,
  aclPolicy,
  aclRole,
  aclAuthMethod,
  aclBindingRule,
  aclToken,
  variable,
  hostVolume,
  csiVolume,
  job,
];

const BY_NAME = new Map(KINDS.map((kind) => [kind.name, kind]));

export function kindFor(address: Address): KindDefinition | undefined {
  return BY_NAME.get(kindOf(address));
}
