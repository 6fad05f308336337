import type { Area } from "./entry.ts";

export const FOLDER_CODES = {
  title: "The folder",
  codes: {
    syntax: { meaning: "A file does not parse." },
    encoding: { meaning: "A file is not Unicode text." },
    evaluation: { meaning: "An expression in a file fails." },
    invalid: { meaning: "A file has a value that does not belong there." },
    "unknown-key": {
      meaning:
        "A file has a key that hlx does not know, which is only a warning in Nomad's own spec formats, since its CLI ignores such keys.",
    },
    "no-folder": { meaning: "The path that was given is not a folder." },
    "unknown-env": { meaning: "`--env` names no env in `hlx.hcl`." },
    unreadable: { meaning: "A file or an include cannot be read." },
    "file-missing": { meaning: "A file that is included or named does not exist." },
    "outside-folder": { meaning: "A file or an include is outside the repository." },
    "too-large": { meaning: "A file is past the [limit](folder.md#limits) on size." },
    "too-deep": { meaning: "Nesting is past the [limit](folder.md#limits) on depth." },
    "too-many-files": { meaning: "There are more files than the [limit](folder.md#limits)." },
    unrecognised: {
      meaning:
        "A file that declared an object at the last apply no longer does, and must be deleted if the object is to be purged.",
    },
    "incomplete-checkout": { meaning: "The checkout [lacks a file](checkouts.md)." },
    "stand-in": { meaning: "The checkout has [only a pointer](checkouts.md) to a file's content." },
    "cut-short": { meaning: "A variable file looks cut off, which is only a warning if it was never applied." },
    misnamed: { meaning: "A file that was applied looks renamed by mistake." },
    "include-unmatched": { meaning: "An `include` entry matches nothing." },
    "bad-overlay": { meaning: "An env's [overlay](environments.md) is missing, or cannot be laid over the folder." },
    duplicate: { meaning: "Two files declare one address." },
    cycle: { meaning: "`depends_on` makes a loop." },
    "redeploy-on": {
      meaning: "`redeploy_on` is not for a job, names nothing, or may name what a broken file declares.",
    },
    "unknown-dependency": { meaning: "`depends_on` names nothing." },
    "missing-input": { meaning: "A job's variable has no default and no value." },
    "undeclared-input": { meaning: "A job uses `var.NAME`, and declares no such variable." },
    moved: { meaning: "Once decrypted, a file turns out to declare another object than it did at the last apply." },
    "exclude-unmatched": { meaning: "An `exclude` entry matches nothing.", severity: "warning" },
    "resource-unmatched": { meaning: "A `resource` block matches no address.", severity: "warning" },
    "unused-input": { meaning: "No job declares an input that is set.", severity: "warning" },
    "unused-inputs-file": { meaning: "No job takes an inputs file.", severity: "warning" },
    "env-input-overridden": {
      meaning: "A job's own inputs file beats the value of the chosen env.",
      severity: "warning",
    },
    "empty-file": { meaning: "A job file is empty.", severity: "warning" },
    "misspelt-ending": { meaning: "A skipped file's ending looks misspelt.", severity: "warning" },
  },
} satisfies Area;
