import { type Address, kindOf } from "../core/address.ts";
import type { Kind } from "../engine/kind.ts";
import { aclAuthMethod } from "./acl/auth-method.ts";
import { aclBindingRule } from "./acl/binding-rule.ts";
import { aclPolicy } from "./acl/policy.ts";
import { aclRole } from "./acl/role.ts";
import { aclToken } from "./acl/token/index.ts";
import { job } from "./job/index.ts";
import { namespace } from "./namespace.ts";
import { nodePool } from "./node-pool.ts";
import { variable } from "./variable/index.ts";
import { csiVolume } from "./volume/csi.ts";
import { hostVolume } from "./volume/host.ts";
import { storageAware } from "./volume/storage-aware.ts";

/** Every kind, each after those that it may depend on. Files are offered to them in the reverse order. */
export const KINDS: readonly Kind[] = [
  namespace,
  nodePool,
  aclPolicy,
  aclRole,
  aclAuthMethod,
  aclBindingRule,
  aclToken,
  variable,
  hostVolume,
  csiVolume,
  storageAware(job),
];

export function kindFor(address: Address): Kind | undefined {
  return KINDS.find(({ name }) => name === kindOf(address));
}
