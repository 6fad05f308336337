// Renders one template of an instance, and notes all that it reads.
import type { Includes } from "../../../folder/includes.ts";
import type { JobInputs } from "../../../folder/inputs.ts";
import type { InstanceJob } from "../../../folder/instances/job.ts";
import type { Source } from "../../../folder/source.ts";
import { interceptReads } from "../../../hcl/intercept-reads.ts";
import { type Marks, marksOfFile, marksOfInput } from "../../../secrets/marks.ts";
import { looksSecret } from "../../../secrets/mask.ts";
import { Budget, MAX_STEPS } from "../../../template/budget.ts";
import type { TemplateHost } from "../../../template/host.ts";
import type { TemplateInput, TemplateInputs } from "../../../template/inputs.ts";
import type { Rendered } from "../../../template/rendered.ts";

export class Rendering {
  /** What the job's digest must cover, beyond its inputs and files. */
  readonly answers: (string | Uint8Array)[] = [];
  /** Where its secrets come from: `var.NAME`, `env.NAME`, or a file's path. */
  readonly secretSources = new Set<string>();
  readonly secretValues = new Set<string>();
  /** The variables of a pack that have neither a value nor a default. Many packs mean those to be optional. */
  readonly unset = new Set<string>();
  /** The marks that make any of it secret. */
  readonly marksUsed: Marks = { inputs: [], files: [] };

  constructor(
    private readonly job: InstanceJob,
    private readonly inputs: JobInputs,
    private readonly includes: Includes,
    private readonly marks: Marks,
  ) {}

  /** Undefined for a job in Nomad's own HCL. */
  render(): Rendered | undefined {
    const { template } = this.job;
    if (!template.render) return undefined;
    // An encrypted file may set any name, even one that the template would not otherwise ask for.
    this.inputs.consultEveryFile();
    const rendered = template.render(this.#templateInputs(), this.#host());
    for (const text of rendered.secretTexts) this.secretValues.add(text);
    return rendered;
  }

  #templateInputs(): TemplateInputs {
    return {
      names: this.inputs.names,
      get: (name) => this.#input(name),
      noteUnset: (name) => this.unset.add(name),
      noteSecret: (name, texts) => {
        this.secretSources.add(`var.${name}`);
        for (const text of texts) this.secretValues.add(text);
      },
    };
  }

  #input(name: string): TemplateInput {
    const { inputs } = this;
    const { given, isFromVarFile, unopened } = inputs.explain(name);
    const file = inputs.files.get(name);
    const varFile = isFromVarFile ? file : undefined;
    // A tool reads its own variable file by its own rules, so two spellings of one value may render differently.
    if (varFile && !this.answers.includes(varFile.digested)) this.answers.push(varFile.digested);
    const isMarked = this.#isMarkedInput(name);
    const isInSecretFile = file !== undefined && (this.#isMarkedFile(file.file, file.marks) || file.isSecret);
    const isEncrypted = unopened.some((source) => maySet(source, name));
    return { given, varFile, isSecret: isMarked || isInSecretFile, isEncrypted };
  }

  #host(): TemplateHost {
    const { includes, inputs } = this;
    const files = interceptReads(includes, (content, path) => {
      if (content === "encrypted") return content;
      const file = content.file ?? path;
      if (!this.#isMarkedFile(file, []) && !content.secret) return content;
      this.secretSources.add(file);
      this.secretValues.add(Buffer.from(content.bytes).toString());
      return { ...content, secret: true };
    });
    return {
      files,
      env: (name) => this.#env(name),
      budget: new Budget(MAX_STEPS, this.job.budget),
      get hasCiphertext() {
        return inputs.encrypted.size + includes.encrypted.size > 0;
      },
    };
  }

  #env(name: string): ReturnType<TemplateHost["env"]> {
    const value = this.job.env(name);
    const isSecret = (this.#isMarkedInput(name) || looksSecret(name)) && value !== "";
    this.answers.push(`env ${name}=${value}`);
    if (isSecret) {
      this.secretSources.add(`env.${name}`);
      this.secretValues.add(value);
    }
    return { value, isSecret };
  }

  /** A dependency's variable goes by `dependency.name`, and a mark for `name` covers it. */
  #isMarkedInput(name: string): boolean {
    if (this.marks.inputs.length === 0) return false;
    const globs = [name, ...name.split(".")].flatMap((each) => marksOfInput(this.marks, each));
    this.marksUsed.inputs.push(...globs);
    return globs.length > 0;
  }

  #isMarkedFile(file: string, known: string[]): boolean {
    const globs = [...known, ...marksOfFile(this.marks, file)];
    this.marksUsed.files.push(...globs);
    return globs.length > 0;
  }
}

/** SOPS and inline vault values leave a file's names readable. A file that is encrypted whole may set any. */
function maySet({ encryption, stored }: Source, name: string): boolean {
  const hasReadableNames =
    encryption?.scheme === "vault-inline" || (encryption?.scheme === "sops" && encryption.format !== "binary");
  return !hasReadableNames || Buffer.from(stored.buffer, stored.byteOffset, stored.length).includes(name);
}
