import type { Area } from "./entry.ts";

export const COMMAND_CODES = {
  title: "Other commands",
  codes: {
    "bad-flag": { meaning: "A flag has a value that cannot be used, or does not go with another." },
    cancelled: { meaning: "A prompt was cancelled." },
    "file-exists": { meaning: "A file that would be written exists already." },
    "write-failed": { meaning: "A file cannot be written." },
    bootstrapped: { meaning: "The cluster's ACLs were bootstrapped before, with another token." },
    git: { meaning: "The repository that `--git` names cannot be fetched.", retryable: true },
    "no-git": { meaning: "`--git` needs the git program." },
    github: { meaning: "GitHub's API cannot be reached, or refused the comment." },
    gitlab: { meaning: "GitLab's API cannot be reached, or refused the note." },
    notify: { meaning: "The notification was not sent." },
    "exec-not-found": { meaning: "The program that `exec` was given does not exist." },
    "exec-failed": { meaning: "The program that `exec` was given cannot be started." },
    "in-the-way": { meaning: "Something else is at a path that `import` would write." },
    "left-out": { meaning: "`import` left an object out, for the reason given." },
    "import-partial": {
      meaning: "The token may not see everything, so the import may be partial.",
      severity: "warning",
    },
    "import-uncovered": {
      meaning: "The project owns objects that no file declares, which the next apply would purge.",
      severity: "warning",
    },
    "import-unselected": {
      meaning: "The folder's settings make a plan pass over files that were imported.",
      severity: "warning",
    },
    "sandbox-platform": { meaning: "The sandbox does not run on this operating system." },
    "sandbox-version": { meaning: "The version asked of the sandbox is not a Nomad version." },
    "sandbox-binary": { meaning: "`HLX_NOMAD_BIN` does not run as Nomad." },
    "sandbox-install": { meaning: "Nomad cannot be installed for the sandbox.", multiline: true },
    "sandbox-checksum": { meaning: "The download of Nomad does not have its published checksum." },
    "sandbox-exec": { meaning: "Nomad's exec driver needs root on Linux." },
    "sandbox-ports": { meaning: "The sandbox found no free ports." },
    "sandbox-ps": { meaning: "The sandbox needs the ps program to stop its tasks." },
    "sandbox-start": { meaning: "The sandbox's Nomad did not start.", multiline: true },
    system: { meaning: "A call to the operating system failed." },
    internal: { meaning: "hlx has a bug." },
  },
} satisfies Area;
