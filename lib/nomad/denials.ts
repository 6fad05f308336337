import { pause } from "../core/concurrency.ts";
import { LEADER_PATH } from "./api/agent.ts";
import { isDenied, isOutage, NomadError } from "./failure.ts";

export const SELF_PATH = "/v1/acl/token/self";

/** The pauses between questions about a token that the server does not know. */
const PAUSES_MS = [50, 200, 500, 1000, 2000, 3000, 4000];
/** With a leader, and a token that has never worked, a typo is the likelier cause, so hlx gives up sooner. */
const PAUSES_FOR_A_TYPO = 4;

/**
 * Tells a real denial from that of a server that is restarting. Such a server checks a token against the state that
 * it has loaded so far, and answers 403 just as it would for a wrong one.
 */
export class Denials {
  /** Some request has been answered that only a known token could have made. */
  #hasWorked = false;
  /** The categories of request that were denied again once the server knew the token. */
  readonly #confirmed = new Set<string>();
  #inquiry: Promise<boolean> | undefined;
  /** When the last inquiry ended without the server knowing the token. */
  #gaveUpAt = Number.NEGATIVE_INFINITY;

  /** `get` makes one attempt at a request. A workload identity cannot be asked about. */
  constructor(
    private readonly get: (path: string) => Promise<unknown>,
    private readonly isWorkload: boolean,
  ) {}

  /** Makes a request, and makes it once more if it was denied by a server that knows the token now. */
  async attempt<T>(path: string, category: string, request: () => Promise<T>): Promise<T> {
    try {
      const reply = await request();
      if (path === SELF_PATH) this.#hasWorked = true;
      return reply;
    } catch (error) {
      const isSuspect = path === SELF_PATH ? isUnknownToken(error) && !this.isWorkload : isDenied(error);
      if (!isSuspect || this.#confirmed.has(category) || !(await this.#isTokenKnown())) throw error;
    }
    try {
      return await request();
    } catch (error) {
      if (isDenied(error)) this.#confirmed.add(category);
      throw error;
    }
  }

  /** Requests that are denied together share one inquiry. If it ends with the token unknown, that stands for 10 s. */
  #isTokenKnown(): Promise<boolean> {
    if (this.isWorkload) return Promise.resolve(true);
    if (Date.now() - this.#gaveUpAt < 10_000) return Promise.resolve(false);
    this.#inquiry ??= this.#inquire().finally(() => {
      this.#inquiry = undefined;
    });
    return this.#inquiry;
  }

  async #inquire(): Promise<boolean> {
    let hasLeader = true;
    let hadLeaderThroughout = true;
    for (const [attempt, delay] of PAUSES_MS.entries()) {
      if (await this.#knowsToken()) return true;
      hasLeader = await this.#hasLeader();
      hadLeaderThroughout &&= hasLeader;
      if (hadLeaderThroughout && !this.#hasWorked && attempt >= PAUSES_FOR_A_TYPO) break;
      await pause(delay);
    }
    if (!hasLeader) throw stillStarting();
    this.#gaveUpAt = Date.now();
    return false;
  }

  async #knowsToken(): Promise<boolean> {
    try {
      await this.get(SELF_PATH);
      return true;
    } catch (error) {
      // Any other answer, such as that it has expired, is about a token that the server has found.
      return !isUnknownToken(error) && !isOutage(error);
    }
  }

  async #hasLeader(): Promise<boolean> {
    try {
      return Boolean(await this.get(LEADER_PATH));
    } catch (error) {
      return !isOutage(error);
    }
  }
}

/** Older versions say so with a 404. */
function isUnknownToken(error: unknown): boolean {
  return (
    isDenied(error) || (error instanceof NomadError && error.status === 404 && /token not found/i.test(error.said))
  );
}

function stillStarting(): NomadError {
  const message = "The cluster has no leader, so it cannot check the token yet. A server may be restarting.";
  const hint = "Check the servers with `nomad server members`, then run hlx again.";
  return new NomadError("no-leader", message, 0, "", "safe", hint);
}
