import type { Area } from "./entry.ts";

export const TEMPLATE_CODES = {
  title: "Templates",
  codes: {
    template: {
      meaning: "A template does not parse, or fails while it is rendered.",
      quotes: "any-input",
    },
    "template-unsupported": { meaning: "A template uses a function or a syntax that hlx does not run." },
    "template-limit": { meaning: "Rendering is past a limit on steps, depth or size." },
    "env-not-allowed": { meaning: "A template reads an environment variable that `--allow-env` does not admit." },
    "template-no-value": { meaning: "A Levant template prints a variable that is not set.", severity: "warning" },
    "unused-template": { meaning: "No instance uses a template or a pack.", severity: "warning", multiline: true },
  },
} satisfies Area;
