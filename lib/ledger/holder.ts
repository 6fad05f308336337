import { readFileSync, readlinkSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { digestOf } from "../core/digest.ts";
import { formatDuration } from "../core/duration.ts";
import { codeOf } from "../core/error.ts";
import type { Items } from "../nomad/api/variables.ts";

/** `user@host`, for the lock and the history. */
export function whoAmI(): string {
  const user =
    process.env.GITHUB_ACTOR || process.env.GITLAB_USER_LOGIN || process.env.USER || orEmpty(() => userInfo().username);
  return `${user || "unknown"}@${hostname()}`;
}

/** What the lock's variable says about this process. */
export function holderItems(id: string, command: string): Items {
  const since = new Date().toISOString();
  return { id, who: whoAmI(), pid: String(process.pid), machine: processTable(), command, since };
}

export function describeHolder({ who = "someone", pid = "?", command = "", since = "" }: Items): string {
  const heldMs = Date.now() - (Date.parse(since) || Date.now());
  return `${who} (hlx ${command}, pid ${pid}, for ${formatDuration(heldMs)})`;
}

/** Whether the holder still runs. Undefined when it is on another machine. */
export function holderIsAlive({ machine, pid }: Items): boolean | undefined {
  if (machine !== processTable() || !(Number(pid) > 0)) return undefined;
  // A long-running process finds its own lock when an outage kept it from releasing that.
  if (Number(pid) === process.pid) return false;
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
  // A killed process that its parent has not collected still answers signals.
  return !/\) Z /.test(orEmpty(() => readFileSync(`/proc/${pid}/stat`, "utf8")));
}

/** Equal for two processes only if a pid means the same to both. Containers can share a host name but not this. */
function processTable(): string {
  const boot = orEmpty(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8"));
  return digestOf(
    hostname(),
    boot,
    orEmpty(() => readlinkSync("/proc/self/ns/pid")),
  );
}

function orEmpty(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}
