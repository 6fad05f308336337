import { codeOf } from "../core/error.ts";
import { SystemLink } from "../nomad/ssh/system/link.ts";
import { SshTunnel } from "../nomad/ssh/tunnel.ts";
import { type Check, ok, warning } from "./check.ts";
import type { DoctorContext } from "./context.ts";

export async function tunnelOf(context: DoctorContext): Promise<SshTunnel | undefined> {
  const { tunnel } = (await context.cluster()).client.options;
  return tunnel instanceof SshTunnel ? tunnel : undefined;
}

export const ssh: Check = {
  id: "ssh",
  title: "SSH",
  async run(context) {
    // Settings that are wrong in other ways are the next check's to report.
    const tunnel = await tunnelOf(context).catch((error: unknown) =>
      codeOf(error)?.startsWith("ssh") ? Promise.reject(error) : undefined,
    );
    if (!tunnel) return [];
    await tunnel.socket();
    const link = await tunnel.link();
    const hosts = link.labels.join(", then ");
    if (link instanceof SystemLink) return ok(`Logged in to ${hosts} with the system's ssh. ${link.why}`);
    const notes = [...new Set(tunnel.hops.flatMap((hop) => hop.notes))];
    return [
      ok(`Logged in to ${hosts}.`),
      ...notes.map((note) => warning("ssh-config", note, "If hlx needs what it sets, let it use the system's ssh.")),
    ];
  },
};
