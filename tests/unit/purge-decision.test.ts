import { expect, test } from "bun:test";
import { decidePurges, type Orphan, type RunEvidence } from "../../lib/engine/purge/decide.ts";

const CLEAR: RunEvidence = { noPurge: false, hasErrors: false, purgeLimit: Number.POSITIVE_INFINITY };

function orphan(address: string, evidence: Partial<Orphan> = {}): Orphan {
  const free = { isKnownKind: true, isTargeted: true, isSuspended: false, isProtected: false, isReplaced: false };
  return { address, dependencies: [], users: [], successors: [], ...free, ...evidence };
}

const ready = (address: string) => ({ address, outlook: "ready" }) as const;
const awaited = (address: string) => ({ address, outlook: "awaited" }) as const;
const detached = (address: string) => ({ address, outlook: "detached" }) as const;
const stuck = (address: string) => ({ address, outlook: "stuck", why: "it has failed" }) as const;

/** Each decision as "purge", "purge after X", "keep: REASON" or, where someone asked for it, "keep as asked: REASON". */
function decide(orphans: Orphan[], run: Partial<RunEvidence> = {}) {
  return [...decidePurges(orphans, { ...CLEAR, ...run }).values()].map((decision) => {
    if (decision.verdict === "keep") return `keep${decision.isRequested ? " as asked" : ""}: ${decision.reason}`;
    return decision.after.length > 0 ? `purge after ${decision.after.join(", ")}` : "purge";
  });
}

const newerApply = { message: "Commit b is newer." };
const refusal = { message: "It is claimed." };

test.each<[string, Partial<Orphan>, Partial<RunEvidence>, string]>([
  ["nothing is in its way", {}, {}, "purge"],
  ["it is not targeted", { isTargeted: false }, {}, "keep as asked: not-targeted"],
  ["it is suspended", { isSuspended: true }, {}, "keep as asked: suspended"],
  ["it is protected", { isProtected: true }, {}, "keep as asked: protected"],
  ["the run purges nothing", {}, { noPurge: true }, "keep as asked: no-purge"],
  ["its kind is unknown", { isKnownKind: false }, {}, "keep as asked: unknown-kind"],
  ["a file has an error", {}, { hasErrors: true }, "keep: folder-errors"],
  ["the folder is old", {}, { newerApply }, "keep: stale-folder"],
  ["its kind refuses", { refusal }, {}, "keep: refused"],
  ["too much would go", {}, { purgeLimit: 0.5 }, "keep: mass-purge"],
  ["it was once one of too many", { isOfMassPurge: true }, {}, "keep: mass-purge"],
  ["as much as is allowed would go", {}, { purgeLimit: 1 }, "purge"],
  ["its user is stuck", { users: [stuck("u")] }, {}, "keep: in-use"],
  ["one of its users is stuck", { users: [awaited("u"), stuck("v")] }, {}, "keep: in-use"],
  ["this run updates its user", { users: [awaited("u")] }, {}, "purge after u"],
  ["its user will not be awaited", { users: [detached("u")] }, {}, "keep as asked: detached"],
  ["its successor is healthy", { successors: [ready("s")] }, {}, "purge"],
  ["this run starts its successor", { successors: [awaited("s")] }, {}, "purge after s"],
  ["its successor has failed", { successors: [ready("r"), stuck("s")] }, {}, "keep: successor-unhealthy"],
  ["its successor will not be awaited", { successors: [detached("s")] }, {}, "keep as asked: detached"],
  [
    "one survivor is stuck and another detached",
    { users: [detached("u")], successors: [stuck("s")] },
    {},
    "keep: successor-unhealthy",
  ],
  ["--replace names it, past a failed successor", { isReplaced: true, successors: [stuck("s")] }, {}, "purge"],
  ["--replace names it, before a new successor", { isReplaced: true, successors: [awaited("s")] }, {}, "purge"],
  ["--replace names it, but it is in use", { isReplaced: true, users: [stuck("u")] }, {}, "keep: in-use"],
  ["--replace names it, but it is protected", { isReplaced: true, isProtected: true }, {}, "keep as asked: protected"],
  ["--replace names it, but a file has an error", { isReplaced: true }, { hasErrors: true }, "keep: folder-errors"],
])("an orphan, when %s", (_case, evidence, run, expected) => {
  expect(decide([orphan("x", evidence)], run)).toEqual([expected]);
});

/** A job that reads a variable, in a namespace. They are listed against their order, which must not matter. */
const chain = (job: Partial<Orphan>) => [
  orphan("namespace"),
  orphan("variable", { dependencies: ["namespace"] }),
  orphan("job", { dependencies: ["variable", "declared"], ...job }),
];

test.each<[string, Partial<Orphan>, string[]]>([
  ["goes", {}, ["purge after variable", "purge after job", "purge"]],
  [
    "is protected",
    { isProtected: true },
    ["keep as asked: in-use", "keep as asked: in-use", "keep as asked: protected"],
  ],
  ["is suspended", { isSuspended: true }, ["keep: in-use", "keep: in-use", "keep as asked: suspended"]],
  [
    "waits for a successor",
    { successors: [stuck("s")] },
    ["keep: in-use", "keep: in-use", "keep: successor-unhealthy"],
  ],
])("what an orphan depends on, when that orphan %s", (_case, job, expected) => {
  expect(decide(chain(job))).toEqual(expected);
});

test("a kept orphan does not keep what depends on it", () => {
  const orphans = [orphan("variable", { isProtected: true }), orphan("job", { dependencies: ["variable"] })];
  expect(decide(orphans)).toEqual(["keep as asked: protected", "purge"]);
});

test("orphans that use each other are kept together", () => {
  const orphans = [orphan("a", { dependencies: ["b"], users: [stuck("u")] }), orphan("b", { dependencies: ["a"] })];
  expect(decide(orphans)).toEqual(["keep: in-use", "keep: in-use"]);
});

test("only what would really go counts towards the limit", () => {
  const orphans = [orphan("a", { isProtected: true }), orphan("b")];
  expect(decide(orphans, { purgeLimit: 1 })).toEqual(["keep as asked: protected", "purge"]);
});
