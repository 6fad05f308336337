/** Lets at most `free` tasks run at once, in the order they arrive. */
export class Slots {
  /** A queue, keyed by order of arrival from `#first` on. Shifting a long array would cost its whole length. */
  readonly #waiting = new Map<number, () => void>();
  #first = 0;

  constructor(private free: number) {}

  async hold<T>(task: () => Promise<T>): Promise<T> {
    await this.#take();
    try {
      return await task();
    } finally {
      this.#give();
    }
  }

  /** From inside `hold`: lends the slot to others while `task` only waits. */
  async lend<T>(task: () => Promise<T>): Promise<T> {
    this.#give();
    try {
      return await task();
    } finally {
      await this.#take();
    }
  }

  async #take(): Promise<void> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((wake) => this.#waiting.set(this.#first + this.#waiting.size, wake));
  }

  #give(): void {
    const wake = this.#waiting.get(this.#first);
    if (wake) this.#waiting.delete(this.#first++);
    else this.free++;
    wake?.();
  }
}

/**
 * Maps `width` items at a time, and keeps their order. After a failure it starts nothing new, and throws only once
 * the calls under way have ended, so that nothing is still writing when the caller handles the error.
 */
export async function mapLimited<T, R>(items: T[], width: number, map: (item: T) => Promise<R>): Promise<R[]> {
  const results = new Array<R>(items.length);
  const failures: unknown[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < items.length && failures.length === 0) {
      const index = next++;
      try {
        results[index] = await map(items[index] as T);
      } catch (error) {
        failures.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(width, items.length) }, work));
  if (failures.length > 0) throw failures[0];
  return results;
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener("abort", end);
  });
}

/** For work started ahead of need: whoever awaits it later sees its failure, and nobody else does. */
export function early<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}
