import { listOf } from "../core/words.ts";
import type { VariableSpec } from "../kinds/variable/identify.ts";
import { looksSecret } from "../secrets/mask.ts";
import { about, type Check } from "./check.ts";

/** It is about the repository rather than the cluster, so only `validate` reports it. */
export const plaintextSecret: Check = ({ ofKind, context }) => {
  const isValidate = context === undefined;
  if (!isValidate) return [];
  return ofKind<VariableSpec>("variable").flatMap((variable) => {
    const keys = variable.spec.encrypted ? [] : (variable.spec.keys ?? []).filter(looksSecret);
    if (keys.length === 0) return [];
    return about(variable, "warning", "plaintext-secret", {
      message: `This file is not encrypted, and ${listOf(keys)} ${keys.length === 1 ? "looks like a secret" : "look like secrets"}.`,
      hint: `Encrypt it: hlx secret encrypt ${variable.file}`,
    });
  });
};
