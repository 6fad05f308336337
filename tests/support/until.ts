/** Polls until `check` gives something truthy, and returns it. A throw counts as "not yet". */
export async function until<T>(check: () => T | Promise<T>, what = "a condition", timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let failure = "";
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      failure = `; the last try threw ${error}`;
    }
    if (Date.now() > deadline) throw new Error(`Waited ${timeoutMs} ms for ${what}${failure}`);
    await Bun.sleep(100);
  }
}
