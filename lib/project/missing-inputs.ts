import type { Finding } from "../core/finding.ts";
import { listOf } from "../core/words.ts";

/** Tells once of an input that several jobs lack, at the first of them. */
export function mergeMissingInputs(findings: Finding[]): Finding[] {
  const isMissingInput = ({ code, input }: Finding): boolean => code === "missing-input" && input !== undefined;
  const byInput = Map.groupBy(findings.filter(isMissingInput), ({ input }) => input);
  return findings.flatMap((finding) => {
    const same = isMissingInput(finding) ? (byInput.get(finding.input) ?? []) : [];
    if (same.length < 2) return finding;
    if (finding !== same[0]) return [];
    const { input } = finding;
    const files = same.map(({ file = "" }) => file);
    return {
      ...finding,
      message: `${same.length} jobs need a value for their input "${input}": ${listOf(files)}.`,
      hint: `Set it in vars or var_files in hlx.hcl, with --var ${input}=… (and --pin, to keep it), or with NOMAD_VAR_${input}.`,
    };
  });
}
