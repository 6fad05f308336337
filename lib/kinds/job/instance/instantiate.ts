// Makes the job of one template and one instance. Once rendered, it is read as any job file is.
import type { Code } from "../../../core/codes/index.ts";
import { digestOf } from "../../../core/digest.ts";
import { HlxError, type Place } from "../../../core/error.ts";
import type { Finding } from "../../../core/finding.ts";
import { listOf } from "../../../core/words.ts";
import type { DesiredObject, LoadContext } from "../../../folder/desired.ts";
import { UNKNOWN_KIND } from "../../../folder/identify.ts";
import type { Includes } from "../../../folder/includes.ts";
import type { JobInputs } from "../../../folder/inputs.ts";
import type { InstanceJob, Instantiated } from "../../../folder/instances/job.ts";
import type { Source } from "../../../folder/source.ts";
import { positionOf } from "../../../hcl/position.ts";
import { type JobText, withIdentity } from "../../../jobspec/job-text.ts";
import { AS_UNKNOWN } from "../../../jobspec/withhold.ts";
import { Redactor } from "../../../secrets/redact.ts";
import { Secret } from "../../../secrets/secret.ts";
import { NO_VALUE } from "../../../template/go/execute.ts";
import { STAND_IN } from "../../../template/host.ts";
import { type Rendered, SECRET, VOLATILE } from "../../../template/rendered.ts";
import { readHclJob } from "../hcl-job.ts";
import type { JobSpec } from "../identify.ts";
import type { HclSource } from "../secrets/provenance.ts";
import { inTemplate, type JobOrigin } from "./locate.ts";
import { RenderedJob } from "./rendered-job.ts";
import { Rendering } from "./rendering.ts";

/** While a file is encrypted, these may come of nothing but the values that are missing. */
const EXCUSABLE = new Set<Code>(["template", "syntax", "evaluation", "invalid", "file-missing", "undeclared-input"]);

export function instantiateJob(job: InstanceJob, context: LoadContext): Instantiated {
  return new Instantiation(job, context).run();
}

class Instantiation {
  readonly #inputs: JobInputs;
  readonly #includes: Includes;
  readonly #rendering: Rendering;
  /** Stays undefined for a job in Nomad's own HCL. */
  #rendered: Rendered | undefined;

  constructor(
    private readonly job: InstanceJob,
    private readonly context: LoadContext,
  ) {
    const { source } = job.template;
    this.#inputs = context.inputs.for(source, context.pins);
    this.#includes = context.includes(source);
    this.#rendering = new Rendering(job, this.#inputs, this.#includes, context.config.sensitive);
  }

  run(): Instantiated {
    let object: DesiredObject | undefined;
    try {
      this.#rendered = this.#rendering.render();
      object = this.#rendered ? this.#readRendered(this.#rendered) : this.#read(this.#ownText());
    } catch (error) {
      if (!(error instanceof HlxError)) throw error;
      if (!this.#isExcused(error)) throw inTemplate(error, this.#origin(), this.#mask());
      object = this.#unopened();
    }
    return { object, answers: this.#answers() };
  }

  #answers(): (string | Uint8Array)[] {
    return [...this.#rendering.answers, ...this.#inputs.answers, ...this.#includes.answers];
  }

  #ciphertexts(): Source[] {
    return [...this.#inputs.encrypted, ...this.#includes.encrypted];
  }

  #isExcused({ code }: HlxError): boolean {
    if (!this.job.template.render || this.#ciphertexts().length === 0 || !EXCUSABLE.has(code)) return false;
    return !this.#rendered || (this.#rendered.taint & SECRET) !== 0;
  }

  #ownText(): JobText {
    const { source } = this.job.template;
    if (source.mentions(/^\s*\{/)) {
      throw new HlxError("invalid", "The source of an instance cannot be a job in JSON.", { hint: "Write it in HCL." });
    }
    return withIdentity({ text: source.text(), body: source.hcl() }, this.job.instance);
  }

  #readRendered(rendered: Rendered): DesiredObject | undefined {
    const isKeyless = this.#ciphertexts().length > 0;
    if (rendered.text.trim() === "" && this.job.template.engine === "pack")
      return isKeyless ? this.#unopened() : undefined;

    const renderedJob = new RenderedJob(rendered, this.job.instance);
    renderedJob.refuseVolatileAddress();
    const hcl = this.#hclOf(renderedJob, isKeyless);
    if (!hcl) return this.#unopened();
    const object = this.#read(hcl);
    if (object.address.includes(STAND_IN)) return this.#unopened();
    if (object.address.includes(NO_VALUE)) throw unnamed(object.spec.outline.id);

    if (rendered.taint & VOLATILE) Object.assign(object.spec, volatility(renderedJob));
    if (object.encrypted) object.encrypted.guessed ||= renderedJob.hasSecretInAddress();
    if (object.encrypted?.guessed) object.encrypted.hidesInputs = true;
    object.findings = this.#unsetVariables(rendered);
    return object;
  }

  /** Without the key, what a secret wrote is only a stand-in, and must not be taken for a volume's name or the like. */
  #hclOf(renderedJob: RenderedJob, isKeyless: boolean): HclSource | undefined {
    const marks = this.#rendering.marksUsed;
    const template = renderedJob.secrets(this.#rendering);
    const job = isKeyless ? renderedJob.withhold(AS_UNKNOWN) : renderedJob.job;
    return job && { ...job, template, marks };
  }

  #read(hcl: HclSource): DesiredObject<JobSpec> {
    const { instance, template, budget } = this.job;
    const { source } = template;
    const parts = { source, inputs: this.#inputs, includes: this.#includes, digested: this.#digested() };
    const object = readHclJob(
      { ...parts, hcl, isInstance: true, isRendered: this.#rendered !== undefined, budget },
      this.context,
    );
    if (!object) {
      const message = template.render ? "What this template renders has no job block." : "This file has no job block.";
      throw new HlxError("invalid", message, { hint: "The source of an instance must give one job." });
    }
    const origin = this.#origin(object.line);
    const findings = object.findings?.map((finding) => ({ ...finding, ...origin.locate(finding.line) }));
    Object.assign(object.spec, { origin, keepsPackMeta: template.engine === "pack" });
    return Object.assign(object, { file: instance.file, line: instance.line, locate: origin.locate, findings });
  }

  #digested(): (string | Uint8Array)[] {
    const { instance, template } = this.job;
    return [template.digest, instance.jobId ?? "", instance.namespace ?? "", ...this.#rendering.answers];
  }

  /** Stands for the job until its encrypted files are opened, or the ledger says which job it is. */
  #unopened(): DesiredObject {
    const { instance, template } = this.job;
    const { file, line, title } = instance;
    return {
      address: `${UNKNOWN_KIND}/${file}/${title}/${template.source.file}`,
      file,
      line,
      digest: digestOf(...this.#digested(), ...this.#answers(), this.context.namespace),
      spec: undefined,
      dependencies: [],
      encrypted: { sources: this.#ciphertexts(), guessed: true, hidesInputs: true },
    };
  }

  #origin(jobLine?: number): JobOrigin {
    const rendered = this.#rendered;
    const { file } = this.job.template.source;
    const locate = (line = jobLine, column?: number): Place => {
      if (line === undefined) return { file };
      return rendered ? (rendered.placeOf(line, column) ?? { file }) : { file, line, column };
    };
    return { title: this.job.instance.title, hint: this.#likelyCause(), locate };
  }

  #likelyCause(): string | undefined {
    const { unset } = this.#rendering;
    if (unset.size > 0) return `The pack has no default for ${listOf([...unset])}, which the instance may need to set.`;
    if (!this.#rendered?.text.includes(NO_VALUE)) return undefined;
    return `The template prints ${NO_VALUE} for a variable that is not set.`;
  }

  /** Reading rendered text as HCL knows nothing of the secrets in it, so its errors may quote them. */
  #mask(): ((text: string) => string) | undefined {
    const { secretValues } = this.#rendering;
    if (!this.#rendered || secretValues.size === 0) return undefined;
    const publicTexts = this.job.template.files.map((source) => source.text());
    const redactor = new Redactor([...secretValues], publicTexts);
    return (text) => redactor.redact(text);
  }

  /** Levant prints a variable that is not set as `<no value>`, and deploys that. */
  #unsetVariables(rendered: Rendered): Finding[] {
    const offset = this.job.template.engine === "levant" ? rendered.text.indexOf(NO_VALUE) : -1;
    if (offset < 0) return [];
    const { line, column } = positionOf(rendered.text, offset);
    return [
      {
        severity: "warning",
        code: "template-no-value",
        ...rendered.placeOf(line, column),
        message: `This is not set in ${this.job.instance.title}, so the job gets the text ${NO_VALUE}.`,
        hint: "Set it in the instance's vars, or give it a default.",
      },
    ];
  }
}

function volatility(renderedJob: RenderedJob): Pick<JobSpec, "volatile" | "volatileTexts"> {
  return { volatile: true, volatileTexts: new Secret(renderedJob.volatileTexts()) };
}

function unnamed(id: string): HlxError {
  const part = id.includes(NO_VALUE) ? "name" : "namespace";
  return new HlxError("template", `The job's ${part} uses a variable that is not set.`, {
    hint: "Set it in the instance's vars or var_files.",
  });
}
