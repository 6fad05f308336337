import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { writeAtomically } from "../core/atomic-write.ts";
import { cachePath } from "../core/cache.ts";
import { digestOf } from "../core/digest.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { type LedgerId, placeOfPart, prefixOf } from "../ledger/storage.ts";
import { deleteVariable, putVariable, readVariable } from "../nomad/api/variables.ts";
import type { Session } from "../project/session.ts";
import { failureKeys, type Pass } from "./pass.ts";

const MOST_FAILURES_KEPT = 500;

export function checkWebhook(url: string): void {
  if (/^https?:$/.test(URL.parse(url)?.protocol ?? "")) return;
  throw new HlxError("bad-flag", "--notify needs an http:// or https:// URL.");
}

export type Project = Omit<LedgerId, "namespace">;

/**
 * Posts `summary` when a pass changed something or failed in a new way. The URL is a secret, and is never shown.
 * The failures that were posted are recorded beside the ledger, or on this machine if that cannot be written.
 */
export async function notify(
  url: string,
  project: Project,
  pass: Pass,
  summary: string,
  session: Session | undefined,
): Promise<void> {
  const keys = [...failureKeys(pass), ...pass.pending.map(({ address }) => `pending ${address}`)];
  const failing = keys.map((key) => digestOf(key).slice(0, 8)).slice(0, MOST_FAILURES_KEPT);
  const local = recordOnDisk(url, project);
  const shared = session && (await recordInCluster(session).catch(() => undefined));
  const posted = [...local.posted, ...(shared?.posted ?? [])];
  const hasNewFailure = failing.some((key) => !posted.includes(key));
  const hasActed = pass.results.some(({ type }) => type === "done" || type === "paused");
  if (hasNewFailure || hasActed) await post(url, summary);
  const isShared = await shared?.keep(failing).then(
    () => true,
    () => false,
  );
  await local.keep(isShared ? [] : failing);
}

const MOST_REDIRECTS = 5;

async function post(url: string, text: string): Promise<void> {
  const failure = await deliver(url, text, MOST_REDIRECTS).catch(
    (error: unknown) => `it could not be reached (${codeOf(error) ?? "no answer"})`,
  );
  if (failure)
    throw new HlxError("notify", `The notification to ${new URL(url).host} was not sent: ${failure}.`, {
      hint: "Check the webhook's URL.",
    });
}

/** Gives the reason if the message did not arrive. */
async function deliver(url: string, text: string, redirectsLeft: number): Promise<string | undefined> {
  const { ok, status, headers } = await fetch(url, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ text }),
    // Following a 301, 302 or 303 would turn the POST into a GET with no message, which may well answer 200.
    redirect: "manual",
    signal: AbortSignal.timeout(10_000),
  });
  if (ok) return undefined;
  const location = status >= 300 && status < 400 ? headers.get("Location") : null;
  if (location === null) return `it answered ${status}`;
  const next = URL.parse(location, url);
  const keepsPost = status === 307 || status === 308;
  if (keepsPost && redirectsLeft > 0 && next && /^https?:$/.test(next.protocol))
    return deliver(next.href, text, redirectsLeft - 1);
  return `it answered ${status}, a redirect that the message cannot follow`;
}

/** Short digests of the failures that have been posted already, and the means to replace them. */
interface PostedFailures {
  posted: string[];
  keep(failing: string[]): Promise<unknown>;
}

async function recordInCluster({ client, ledgerId }: Session): Promise<PostedFailures> {
  const where = placeOfPart(ledgerId, "notified");
  const stored = await readVariable(client, where);
  const index = stored?.ModifyIndex ?? 0;
  return {
    posted: stored?.Items.failing?.split(",") ?? [],
    async keep(failing) {
      if (failing.join() === (stored?.Items.failing ?? "")) return;
      await (failing.length > 0
        ? putVariable(client, where, { failing: failing.join() }, index)
        : deleteVariable(client, where, index));
    },
  };
}

function recordOnDisk(url: string, project: Project): PostedFailures {
  const file = cachePath("notified", digestOf(url, prefixOf(project)));
  let posted: string[] = [];
  try {
    posted = readFileSync(file, "utf8").split(",");
  } catch {
    // Nothing has been posted from this machine.
  }
  return {
    posted,
    async keep(failing) {
      if (failing.length === 0) return rmSync(file, { force: true });
      mkdirSync(dirname(file), { recursive: true });
      return writeAtomically(file, failing.join());
    },
  };
}
