import { HlxError } from "../core/error.ts";

// Cleaning up is left to small shell scripts that wait for the end of a pipe from hlx. The pipe closes whether hlx
// asks, crashes or is killed, so there is one way to stop and it needs no signal handler.

/** Runs its arguments until they end or the pipe closes. */
const GUARD = `
exec 3<&0
"$@" </dev/null 3<&- &
agent=$!
{ read -r _ <&3; kill -KILL "$agent"; } &
wait "$agent"
`;

/** From a process table, picks one agent's executors and all that descends from them or shares their groups. */
const TASK_PIDS = `
{ parent[$1] = $2; group[$1] = $3 }
index($0, " executor {") && index($0, ENVIRON["data"] "/") { ours[$1] = 1 }
END {
  do {
    grew = 0
    for (pid in parent) if (!(pid in ours) && (parent[pid] in ours || group[pid] in ours)) ours[pid] = grew = 1
  } while (grew)
  for (pid in ours) print pid
}
`;

/** Nomad detaches tasks so that they outlive their agent. Without a PID namespace they have to be looked for. */
const END_TASKS = `
tasks() { ps -A -ww -o pid= -o ppid= -o pgid= -o args= | data=$data awk '${TASK_PIDS}'; }
# Frozen first, so that none forks or orphans a child between the look and the kill.
kill -STOP $(tasks)
kill -KILL $(tasks)
`;

/** When the first process of a PID namespace ends, the kernel ends the rest, and their mounts go with them. */
const UNSHARE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"];

/** Waits for the agents, then removes what they left: mounts, their tasks' empty cgroups, and the folder. */
const JANITOR = `
trap '' HUP INT TERM
dir=$1
read -r _
tries=0
while ls "$dir"/*.running && [ $((tries += 1)) -le 300 ]; do sleep 0.1; done
mounts() { awk -v dir="$dir/" 'index($2, dir) == 1 { print $2 }' /proc/mounts | sort -r; }
for mount in $(mounts); do umount -l "$mount"; done
for alloc in "$dir"/*/alloc/*-*; do
  id=$(basename "$alloc")
  [ -d "$alloc" ] && rmdir /sys/fs/cgroup/*/nomad/"$id"* /sys/fs/cgroup/*/nomad/*/"$id"* /sys/fs/cgroup/nomad.slice/*/"$id"*
done
# A mount that is still there may hold the user's own files.
[ -z "$(mounts)" ] || exit 1
rm -rf "$dir" || { find "$dir" -type d -exec chmod u+rwx {} ";"; rm -rf "$dir"; }
`;

export interface Watched {
  ended(): boolean;
  /** Resolves once the cleaning up is done. */
  stop(): Promise<void>;
}

/** Runs an agent whose data is in the folder `data`, logging to `data`.log. */
export async function superviseAgent(command: string[], data: string, runsTasks: boolean): Promise<Watched> {
  const isolated = runsTasks && (await canUnshare());
  const findsTasks = runsTasks && !isolated;
  if (findsTasks && !Bun.which("ps")) {
    throw new HlxError("sandbox-ps", "Without the ps program, a sandbox could not stop its tasks", {
      hint: "Install ps (the procps package).",
    });
  }
  const script = `
    trap : HUP INT TERM
    data=$1; shift
    : >"$data.running"
    "$@" >>"$data.log" 2>&1
    ${findsTasks ? END_TASKS : ""}
    rm -f "$data.running"
    kill -KILL 0`;
  return watch(script, [data, ...(isolated ? UNSHARE : []), "/bin/sh", "-c", GUARD, "hlx-sandbox", ...command]);
}

export function superviseFolder(dir: string): Watched {
  return watch(JANITOR, [dir]);
}

function watch(script: string, args: string[]): Watched {
  const child = Bun.spawn(["/bin/sh", "-c", script, "hlx-sandbox", ...args], {
    // In a session of its own, Ctrl-C does not reach it, and `kill 0` reaches only what it started.
    detached: true,
    cwd: "/",
    env: agentEnvironment(),
    stdio: ["pipe", "ignore", "ignore"],
  });
  const ended = (): boolean => child.exitCode !== null || child.signalCode !== null;
  return {
    ended,
    async stop(): Promise<void> {
      if (!ended()) await child.stdin.end();
      await child.exited;
    },
  };
}

/** Tasks inherit this, so it holds no keys, and nothing that points at a real Nomad, Consul or Vault. */
function agentEnvironment(): Record<string, string | undefined> {
  const kept = Object.entries(process.env).filter(([name]) => /^(HOME|USER|LOGNAME|LANG|LC_\w+|TZ)$/.test(name));
  const path = [process.env.PATH, "/usr/bin:/bin:/usr/sbin:/sbin"].filter(Boolean).join(":");
  return { ...Object.fromEntries(kept), PATH: path };
}

/** Root in a container often may not make namespaces, so ask by trying. */
async function canUnshare(): Promise<boolean> {
  if (process.getuid?.() !== 0 || !Bun.which("unshare")) return false;
  return (await Bun.spawn([...UNSHARE, "true"], { stdio: ["ignore", "ignore", "ignore"] }).exited) === 0;
}
