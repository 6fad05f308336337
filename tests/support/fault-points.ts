import { mapLimited } from "../../lib/core/concurrency.ts";
import type { Cluster } from "./cluster.ts";
import { type FaultPicker, type ProxiedRequest, startProxy } from "./proxy.ts";

export function isWrite({ method, path }: ProxiedRequest) {
  return method !== "GET" && !/\/(parse|plan|validate\/job)$/.test(path);
}

/**
 * Names each request of one run, such as "PUT /v1/var/hlx/NAME/shard/0 #2", so that the same point can be found
 * in another run of a project with another name.
 */
export function pointNamer(name: string) {
  const seen = new Map<string, number>();
  return ({ method, path, query }: ProxiedRequest) => {
    const flags = [...query].filter(([key]) => /^(lock-|purge|prefix|type)/.test(key)).map((pair) => pair.join("="));
    const text = [method, path, ...flags]
      .join(" ")
      .replaceAll(name, "NAME")
      .replace(/[0-9a-f]{8}-[0-9a-f-]{27}/g, "ID");
    seen.set(text, (seen.get(text) ?? 0) + 1);
    return `${text} #${seen.get(text)}`;
  };
}

/** Gives `work` a proxy of its own. */
export async function through<T>(
  cluster: Cluster,
  fault: FaultPicker | undefined,
  work: (proxy: Awaited<ReturnType<typeof startProxy>>) => Promise<T>,
) {
  const proxy = await startProxy(cluster);
  proxy.fault = fault;
  try {
    return await work(proxy);
  } finally {
    await proxy.stop();
  }
}

/** Runs every case, a few at a time, and throws one error that names each that failed. */
export async function everyCase(cases: [label: string, run: () => Promise<unknown>][], width = 4) {
  const failures: string[] = [];
  await mapLimited(cases, width, ([label, run]) => run().catch((error) => failures.push(`${label}: ${error.message}`)));
  if (failures.length > 0) throw new Error(`${failures.length} of ${cases.length} failed:\n\n${failures.join("\n\n")}`);
}
