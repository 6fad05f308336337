import { isIP } from "node:net";
import { shellQuoted } from "../core/words.ts";
import type { NfsMount } from "../kinds/csi-volume/nfs.ts";

/** `unknown`: the node has no program that could tell. */
export type Answer = "yes" | "no" | "unknown";

// It only reads. A value is never more than an argument, and each answer is a line that starts with "hlx".
const PRELUDE = `
has() { command -v "$1" >/dev/null 2>&1; }
tell() { what=$1; shift; if "$@" >/dev/null 2>&1 </dev/null; then echo "hlx $what yes"; else echo "hlx $what no"; fi; }
helper() { has mount.nfs || [ -x /sbin/mount.nfs ] || [ -x /usr/sbin/mount.nfs ]; }
server() {
  address=$2
  if [ "$4" = name ] && has getent; then
    set -- "$1" "$(getent ahosts "$2" 2>/dev/null </dev/null)" "$3"
    address=\${2%%[[:space:]]*}
    tell "name$1" [ -n "$address" ]
    [ -n "$address" ] || return 0
  fi
  if has bash && has timeout; then tell "port$1" timeout 4 bash -c ': <>"/dev/tcp/$0/$1"' "$address" "$3"
  elif has nc; then tell "port$1" nc -z -w 4 "$address" "$3"
  fi
}
echo
tell helper helper
if has pgrep; then tell statd pgrep -x rpc.statd; elif has pidof; then tell statd pidof rpc.statd; fi
`;

/** A script for `sh`. Its answers are `helper`, `statd`, and `nameN` and `portN` for the Nth server. */
export function nfsScript(servers: Pick<NfsMount, "server" | "port">[]): string {
  const lines = servers.map(({ server, port }, index) =>
    // Quoting does not stop a program from reading a leading dash as an option, and no host's name has one.
    /^-|\0/.test(server)
      ? `echo 'hlx name${index} no'`
      : `server ${index} ${shellQuoted(server)} ${shellQuoted(String(port))} ${isIP(server) ? "address" : "name"} &`,
  );
  return `${PRELUDE}${lines.join("\n")}\nwait\necho 'hlx done yes'\n`;
}

/** Whatever else the login shell prints is passed over. */
export function readAnswers(output: string): (question: string) => Answer {
  const answers = new Map(
    [...output.matchAll(/^hlx (\w+) (yes|no)$/gm)].map(([, key, value]) => [key, value as Answer]),
  );
  return (question) => answers.get(question) ?? "unknown";
}
