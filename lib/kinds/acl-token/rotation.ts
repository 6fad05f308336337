import type { Address } from "../../core/address.ts";
import { formatDuration } from "../../core/duration.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Cause, PlanOptions } from "../../engine/plan.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import type { AclTokenStub } from "../../nomad/api/acl.ts";
import { hasExpired } from "./generations.ts";
import type { TokenSpec } from "./spec.ts";

/** What `hlx token rotate` asks for. */
export interface RotationRequest {
  address: Address;
  /** The earlier tokens are revoked in this run, without their grace. */
  skipsGrace: boolean;
}

export function withRotation(options: PlanOptions, request: RotationRequest): PlanOptions {
  return { ...options, kindOptions: { ...options.kindOptions, acl_token: request } };
}

export function requestedRotation(address: Address, { kindOptions }: PlanOptions): RotationRequest | undefined {
  const request = kindOptions?.acl_token as RotationRequest | undefined;
  return request?.address === address ? request : undefined;
}

export interface RotationReason {
  note: string;
  cause?: Cause;
}

/** Why an existing token needs a new secret, if it does. `edited` names the fields that differ from its file. */
export async function reasonToRotate(
  { address, spec }: DesiredObject<TokenSpec>,
  current: AclTokenStub,
  edited: string[],
  { cluster, options }: PlanContext,
): Promise<RotationReason | undefined> {
  if (hasExpired(current)) return { note: "It has expired.", cause: "expiry" };
  if (edited.includes("ttl") || edited.includes("global")) {
    return { note: "Nomad cannot change ttl or global on an existing token." };
  }
  if (requestedRotation(address, options)) return { note: "Rotation was asked for.", cause: "expiry" };

  const age = Date.now() - Date.parse(current.CreateTime);
  if (spec.rotateAfter > 0 && age >= spec.rotateAfter) {
    return { note: `It is older than its rotate_after of ${formatDuration(spec.rotateAfter)}.`, cause: "expiry" };
  }
  const editsExpiringToken = edited.length > 0 && spec.ttl > 0;
  if (editsExpiringToken && !(await cluster.supports("expiring-token-updates")))
    return { note: "Nomad 1.4 cannot update a token that expires." };
  return undefined;
}
