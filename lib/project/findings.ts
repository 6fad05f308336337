import { quotedInput } from "../core/codes/index.ts";
import type { Finding } from "../core/finding.ts";
import { rulesFor } from "../folder/config.ts";
import type { Folder } from "../folder/folder.ts";
import { storedName } from "../folder/overlay.ts";
import { mergeMissingInputs } from "./missing-inputs.ts";

const RANK: Record<Finding["severity"], number> = { error: 0, warning: 1, note: 2 };

/** Makes findings fit to show: silenced ones dropped, secrets masked, source lines added, worst first. */
export function presentable(findings: Finding[], folder: Folder): Finding[] {
  const { config, masker } = folder;
  const isSilenced = ({ severity, code, address }: Finding): boolean =>
    severity !== "error" &&
    [config, ...(address ? rulesFor(config, address) : [])].some(({ silence }) => silence.includes(code));
  const distinct = new Map(
    findings.map((finding) => [[finding.code, finding.file, finding.line, finding.message].join(), finding]),
  );
  return mergeMissingInputs([...distinct.values()])
    .filter((finding) => !isSilenced(finding))
    .map((finding) => {
      const { file, line, severity, code, message } = finding;
      const excerpt = severity === "error" && file ? folder.excerpt(file, line) : undefined;
      const mayQuoteSecret = quotedInput(code) === "any-input";
      return {
        ...finding,
        file: file && storedName(config, file),
        message: masker.names(mayQuoteSecret ? masker.known(message) : message),
        hint: finding.hint && masker.names(finding.hint),
        excerpt: excerpt && masker.text(excerpt),
      };
    })
    .sort(
      (a, b) =>
        RANK[a.severity] - RANK[b.severity] || compare(a.file ?? "", b.file ?? "") || (a.line ?? 0) - (b.line ?? 0),
    );
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
