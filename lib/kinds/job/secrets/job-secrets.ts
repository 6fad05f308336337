import { HlxError } from "../../../core/error.ts";
import { Faults, type Finding } from "../../../core/finding.ts";
import type { DiffEntry } from "../../../engine/plan.ts";
import type { Job } from "../../../nomad/api/jobs.ts";
import type { Cluster } from "../../../nomad/cluster.ts";
import type { Masker } from "../../../secrets/mask.ts";
import { Redactor } from "../../../secrets/redact.ts";
import { HIDDEN } from "../../../secrets/secret.ts";
import type { FieldChange } from "../diff.ts";
import type { ParsedJob } from "../parse.ts";
import { fieldName, leavesOf, publicLeavesOf, publicTextsOf, secretTextsOf, type TracedLeaf } from "./leaves.ts";
import { ChangeMasker, type TracedJobs } from "./mask-changes.ts";
import { maskJobError } from "./mask-errors.ts";
import { isUpToDate, remember, type SecretMemory, traceByMemory } from "./memory.ts";
import { leavesOfParsed, parseTwin } from "./parse-twin.ts";
import type { Provenance } from "./provenance.ts";
import { PublicTwin } from "./public-twin.ts";

/** Keeps one job's secrets, past and present, out of all that comparing and writing it can print. */
export class JobSecrets {
  #memory: SecretMemory | undefined;
  #live: TracedLeaf[] = [];
  #wanted: TracedLeaf[] = [];
  #changeMasker: ChangeMasker | undefined;
  /** Set for a job that never had a secret, whose leaves are needed only if it has changes. */
  #plainJobs: { live: Job | undefined; wanted: Job } | undefined;

  constructor(
    private readonly provenance: Provenance | undefined,
    private readonly remembered: SecretMemory | undefined,
    private readonly folderMasker: Masker,
    /** The wanted job is an earlier version from Nomad, so only the ledger's memory tells what is secret in it. */
    private readonly isRecalled = false,
  ) {
    this.#memory = remembered;
  }

  /** What the ledger should hold for this job. */
  get memory(): SecretMemory | undefined {
    return this.#memory;
  }

  /** The fields that hold a secret now. */
  get fields(): string[] {
    const shown = this.#wanted.flatMap(({ keys, isSecret, secretKeys }) =>
      isSecret ? fieldName(keys.map((key) => (secretKeys.includes(key) ? HIDDEN : key))) : [],
    );
    return [...new Set(shown)].sort();
  }

  /** Finds the secrets in the parsed job and in the live one. Call it before anything of either is printed. */
  async locate(cluster: Cluster, parsed: ParsedJob, live: Job | undefined): Promise<void> {
    const { provenance, remembered } = this;
    if (!provenance && !remembered) {
      this.#plainJobs = { live, wanted: parsed.asWritten };
      return;
    }
    const leaves = await leavesOfParsed(parsed);
    if (this.isRecalled && remembered) {
      this.#wanted = traceByMemory(leaves, remembered);
      this.#live = traceByMemory(leavesOf(live), remembered);
      return;
    }
    const twin = provenance ? await parseTwin(cluster, parsed, provenance) : new PublicTwin(leaves, []);
    this.#wanted = twin.trace(leaves);
    this.#memory = remember(remembered, provenance, this.#wanted);

    // What was public when it was applied may since have been declared a secret.
    const proofs = isUpToDate(remembered, provenance) ? remembered?.proofs : undefined;
    this.#live = live ? traceByMemory(leavesOf(live), { ...this.#memory, proofs }, twin) : [];
  }

  maskChanges(changes: FieldChange[]): DiffEntry[] {
    const masked = changes.map((change) => this.#masker().mask(change));
    // It indexes every field of the job, and a plan keeps this object until the job is written.
    this.#changeMasker = undefined;
    this.#plainJobs = undefined;
    return masked;
  }

  /** For a sentence such as `Restarts 3 allocations of group "web".` */
  maskNote(note: string): string {
    if (!this.#hasSecrets()) return note;
    const named = this.#masker().maskLabel(note);
    const hasSecretCount = this.#leaves().some(({ keys, isSecret }) => isSecret && keys.at(-1) === "Count");
    if (!hasSecretCount) return named;
    return named.replace(/\d+ allocations?/, "allocations").replace(/\d+ canar(y|ies)/, "canaries");
  }

  /** For a finding that quotes Nomad. */
  maskFinding(finding: Finding): Finding {
    return this.#hasSecrets() ? { ...finding, message: this.#redactor().redact(finding.message) } : finding;
  }

  maskError(error: HlxError): HlxError {
    if (!this.#hasSecrets()) return error;
    const redactor = this.#redactor();
    const mask = (each: HlxError): HlxError => maskJobError(each, this.provenance, redactor);
    if (!(error instanceof Faults)) return mask(error);
    const [first, ...rest] = error.all;
    return new Faults([mask(first), ...rest.map(mask)]);
  }

  /** Runs `work`, and masks any failure of it. */
  async guard<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw error instanceof HlxError ? this.maskError(error) : error;
    }
  }

  #leaves(): TracedLeaf[] {
    return [...this.#live, ...this.#wanted];
  }

  #masker(): ChangeMasker {
    this.#changeMasker ??= new ChangeMasker(this.#tracedJobs(), this.folderMasker);
    return this.#changeMasker;
  }

  #tracedJobs(): TracedJobs {
    if (!this.#plainJobs) return { live: this.#live, wanted: this.#wanted };
    return { live: publicLeavesOf(this.#plainJobs.live), wanted: publicLeavesOf(this.#plainJobs.wanted) };
  }

  #hasSecrets(): boolean {
    return this.provenance !== undefined || this.#leaves().some(({ isSecret }) => isSecret);
  }

  #redactor(): Redactor {
    const { trace, isSecretFile } = this.provenance ?? {};
    const secrets = secretTextsOf(this.#leaves());
    const publicTexts = publicTextsOf(this.#wanted);
    if (trace) {
      secrets.push(...trace.values, ...trace.derived);
      publicTexts.push(...trace.publicJob.keys, ...(isSecretFile ? [] : trace.publicJob.texts));
    }
    return new Redactor(secrets, publicTexts);
  }
}
