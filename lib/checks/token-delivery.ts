import { scopeOf } from "../core/address.ts";
import type { Code } from "../core/codes/index.ts";
import type { Finding } from "../core/finding.ts";
import type { Delivery, DesiredObject } from "../folder/desired.ts";
import type { TokenSpec } from "../kinds/acl-token/spec.ts";
import { isLikelyRead } from "../kinds/job/outline.ts";
import type { VariableSpec } from "../kinds/variable/identify.ts";
import { about, type Check, type CheckInput } from "./check.ts";

/** Where a token is delivered to, and who gets it there. */
export const tokenDelivery: Check = (input) =>
  input
    .ofKind<TokenSpec>("acl_token")
    .flatMap((token) => (token.deliveries ?? []).flatMap((delivery) => checkDelivery(token, delivery, input)));

/** The file or the other token that sets the delivered key too. */
function otherSetterOf(delivery: Delivery, { objects }: CheckInput["graph"]): string | undefined {
  const variable = objects.get(delivery.into) as DesiredObject<VariableSpec | undefined> | undefined;
  if (variable?.spec?.keys?.includes(delivery.key)) return variable.file;
  const first = variable?.received?.find(({ key }) => key === delivery.key);
  return first === delivery ? undefined : first?.from;
}

function checkDelivery(token: DesiredObject<TokenSpec>, delivery: Delivery, { graph, jobs }: CheckInput): Finding[] {
  const { into, key, line } = delivery;
  const { namespace, name: path } = scopeOf(into);
  const findings: Finding[] = [];
  const add = (severity: Finding["severity"], code: Code, message: string, hint: string): void =>
    void findings.push(about(token, severity, code, { line, message, hint }));

  const rival = otherSetterOf(delivery, graph);
  if (rival)
    add(
      "error",
      "delivery-conflict",
      `Key "${key}" of ${into} is set both by this delivery and by ${rival}.`,
      "Remove it from one of them.",
    );

  const readers = jobs.flatMap((job) =>
    job.spec.outline.reads
      .filter((read) => isLikelyRead(read, into, job.spec.outline.id))
      .map((read) => ({ job, read })),
  );
  const reachesJob = readers.length > 0 || /^nomad\/jobs(\/|$)/.test(path);
  if (token.spec.type === "management" && reachesJob) {
    add(
      "warning",
      "management-token-delivered",
      `A management token is delivered to ${path}, so a job gets full control of the cluster.`,
      "Give the token a policy with only what the job needs.",
    );
  }
  if (path === "nomad/jobs") {
    add(
      "warning",
      "token-shared",
      `Every workload in namespace "${namespace}" can read nomad/jobs, and so this token.`,
      "Deliver it to nomad/jobs/JOB instead.",
    );
  }
  const staleReader = readers.find(({ read }) => read.changeMode === "noop" && read.env);
  if (staleReader && token.spec.rotateAfter > 0) {
    const message = `Task "${staleReader.read.task.name}" of ${staleReader.job.address} takes this token from its environment with change_mode = "noop", so it will keep the old one after a rotation.`;
    add(
      "warning",
      "token-not-reloaded",
      message,
      'Use change_mode = "restart", or have the task read the token from a file each time.',
    );
  }
  const [only, second] = new Set(readers.map(({ job }) => job));
  const isOnlyUse = token.deliveries?.length === 1 && !second;
  if (only && isOnlyUse && token.spec.type === "client" && !token.spec.global) {
    const { id, namespace: home } = only.spec.outline;
    const hint = `Add job_acl { namespace = "${home}"  job_id = "${id}" } to the policy, and identity { env = true } to the task.`;
    add(
      "note",
      "workload-identity",
      `Only ${only.address} reads this token. Its workload identity could have the same rights, with no token at all.`,
      hint,
    );
  }
  return findings;
}
