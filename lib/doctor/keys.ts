import { findingOf } from "../core/finding.ts";
import { count, listOf } from "../core/words.ts";
import { type Check, failed, ok, orElse } from "./check.ts";

export const keys: Check = {
  id: "keys",
  title: "Keys",
  async run({ folder }) {
    const encrypted = folder.encryptedFiles();
    if (encrypted.length === 0) return ok("Nothing in the folder is encrypted.");
    const opened = await Promise.allSettled(encrypted.map((file) => folder.open(file)));
    const findings = opened.flatMap((result, index) =>
      result.status === "rejected" ? findingOf(result.reason, { file: encrypted[index] }) : [],
    );
    const problems = [...Map.groupBy(findings, ({ code, hint }) => `${code} ${hint}`).values()].flatMap((alike) => {
      const [first, ...rest] = [...new Map(alike.map((each) => [each.file, each])).values()];
      if (!first) return [];
      const place = first.message.includes(first.file ?? "") ? "" : `${first.file}: `;
      const others = listOf(rest.map(({ file }) => file ?? ""));
      const message = `${place}${folder.masker.known(first.message)}${others && ` The same goes for ${others}.`}`;
      return failed(first.code, message, first.hint);
    });
    return orElse(problems, `The keys at hand open ${count(encrypted.length, "file")} with encrypted content.`);
  },
};
