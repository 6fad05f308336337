import type { PlanContext } from "../../../engine/context.ts";
import type { Comparison, Live, Subject } from "../../../engine/kind.ts";
import type { DesiredObject } from "../../../folder/desired.ts";
import type { JobSpec } from "../identify.ts";
import type { JobMemo } from "../memo.ts";
import { JobSecrets } from "./job-secrets.ts";
import { isUpToDate, knowsMarks, memoryIn } from "./memory.ts";

/** Runs `compare`, masks all that it says or throws, and adds the memory of secrets to what it records. */
export async function withMasking(
  subject: Subject<JobSpec, Live, JobMemo>,
  context: PlanContext,
  compare: (secrets: JobSecrets) => Promise<Comparison<JobMemo>>,
): Promise<Comparison<JobMemo>> {
  const { desired, entry } = subject;
  const remembered = memoryIn(entry?.memo);
  const provenance = desired.spec.provenance.reveal();
  const secrets = new JobSecrets(provenance, remembered, context.folder.masker, desired.spec.isRecalled);
  const withMemory = (memo: JobMemo | undefined): JobMemo | undefined =>
    secrets.memory ? { ...memo, hidden: undefined, secrets: secrets.memory } : memo;

  const result = await secrets.guard(() => compare(secrets));
  const notes = result.notes?.map((note) => secrets.maskNote(note));
  const findings = result.findings?.map((each) => (each.code === "secret-in-job" ? each : secrets.maskFinding(each)));
  if (!result.action) return { ...result, notes, findings, memo: withMemory(result.memo) };
  const { undo } = result;
  return {
    ...result,
    notes,
    findings,
    restarts: result.restarts?.map((note) => secrets.maskNote(note)),
    refusal: result.refusal && secrets.maskError(result.refusal),
    // Saved before the write, so that a crash cannot leave a secret in a field that the ledger does not know of.
    memoBeforeWrite: secrets.memory ? withMemory(result.memoBeforeWrite ?? entry?.memo) : result.memoBeforeWrite,
    undo: undo && "restore" in undo ? { ...undo, restore: (run) => secrets.guard(() => undo.restore(run)) } : undo,
    async write(run) {
      const written = await secrets.guard(() => result.write(run));
      return { ...written, memo: withMemory(written.memo) };
    },
  };
}

/** A new mark changes no digest, yet the job must be compared once for the ledger to learn what the mark covers. */
export function areSecretsRecorded(
  { spec, encrypted }: DesiredObject<JobSpec | undefined>,
  memo: JobMemo | undefined,
): boolean {
  const provenance = spec?.provenance.reveal();
  if (!provenance) return true;
  // While an inputs file is encrypted, every input looks as if it came from there, so only the marks can be compared.
  return encrypted ? knowsMarks(memoryIn(memo), provenance) : isUpToDate(memoryIn(memo), provenance);
}
