// A test whose fault never fires passes without testing anything. This keeps count, and the preload fails the file.

/** For each fault that has yet to fire, the line of the test that set it. */
const unfired = new Map<symbol, string>();

/** Notes that the calling test has set a fault. Call the result when that fires. */
export function expectToFire(): () => void {
  const fault = Symbol();
  const frames = new Error().stack ?? "";
  unfired.set(fault, /[\w-]+\.test\.ts:\d+/.exec(frames)?.[0] ?? frames);
  return () => void unfired.delete(fault);
}

export function throwIfAnyNeverFired() {
  const places = [...new Set(unfired.values())];
  unfired.clear();
  if (places.length > 0) throw new Error(`No request met the fault that was set at ${places.join(" and at ")}.`);
}
